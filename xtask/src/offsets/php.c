// What is read of PHP. It needs the folders that `php-config --includes` lists.

#include "php.h"
#include "values.h"

void values(void) {
    VALUE_OF(major, PHP_MAJOR_VERSION);
    VALUE_OF(minor, PHP_MINOR_VERSION);

    OFFSET_OF(globals_frame, zend_executor_globals, current_execute_data);
    OFFSET_OF(frame_instruction, zend_execute_data, opline);
    OFFSET_OF(frame_function, zend_execute_data, func);
    OFFSET_OF(frame_flags, zend_execute_data, This.u1.type_info);
    OFFSET_OF(frame_caller, zend_execute_data, prev_execute_data);
    VALUE_OF(entry_flag, ZEND_CALL_TOP);

    OFFSET_OF(function_name, zend_op_array, function_name);
    OFFSET_OF(function_class, zend_op_array, scope);
    OFFSET_OF(function_length, zend_op_array, last);
    OFFSET_OF(function_code, zend_op_array, opcodes);
    OFFSET_OF(function_file, zend_op_array, filename);
    OFFSET_OF(function_lines, zend_op_array, line_start);
    VALUE_OF(trampoline_flag, ZEND_ACC_CALL_VIA_TRAMPOLINE);
    OFFSET_OF(class_name, zend_class_entry, name);

    VALUE_OF(instruction_size, sizeof(zend_op));
    OFFSET_OF(instruction_line, zend_op, lineno);
    OFFSET_OF(string_hash, zend_string, h);
    OFFSET_OF(string_length, zend_string, len);
    OFFSET_OF(string_text, zend_string, val);

    _Static_assert(offsetof(zend_op_array, line_start) % 8 == 0, "both lines are in one word");
    _Static_assert(offsetof(zend_op_array, fn_flags) == 4, "the type and the flags are in one word");
}
