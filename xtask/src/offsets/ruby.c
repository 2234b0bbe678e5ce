// What is read of Ruby. It needs the two folders of installed headers, and then that of the source.

#include "ruby.h"
#include "ruby/version.h"
#include "vm_core.h"
#include "iseq.h"
#include "internal/class.h"
#include "values.h"

#define BEFORE(major, minor) (RUBY_API_VERSION_CODE < major * 10000 + minor * 100)

typedef struct rb_iseq_constant_body body;

void values(void) {
    VALUE_OF(major, RUBY_API_VERSION_MAJOR);
    VALUE_OF(minor, RUBY_API_VERSION_MINOR);

    OFFSET_OF(context_stack, rb_execution_context_t, vm_stack);
    OFFSET_OF(context_stack_words, rb_execution_context_t, vm_stack_size);
    OFFSET_OF(context_frame, rb_execution_context_t, cfp);
    OFFSET_OF(context_tag, rb_execution_context_t, tag);
    OFFSET_OF(context_thread, rb_execution_context_t, thread_ptr);
    OFFSET_OF(thread_context, rb_thread_t, ec);

    VALUE_OF(frame_size, sizeof(rb_control_frame_t));
    OFFSET_OF(frame_pc, rb_control_frame_t, pc);
    OFFSET_OF(frame_iseq, rb_control_frame_t, iseq);
    OFFSET_OF(frame_environment, rb_control_frame_t, ep);

    OFFSET_OF(iseq_body, rb_iseq_t, body);
    OFFSET_OF(body_length, body, iseq_size);
    OFFSET_OF(body_code, body, iseq_encoded);
    OFFSET_OF(body_path, body, location.pathobj);
    OFFSET_OF(body_label, body, location.label);
    OFFSET_OF(body_first_line, body, location.first_lineno);
    VALUE_OF(first_line_is_tagged, sizeof(((body *)0)->location.first_lineno) == sizeof(VALUE));
    OFFSET_OF(body_lines, body, insns_info.body);
    OFFSET_OF(body_line_count, body, insns_info.size);
    OFFSET_OF(body_line_index, body, insns_info.succ_index_table);
    VALUE_OF(line_size, sizeof(struct iseq_insn_info_entry));

    VALUE_OF(entry_type, imemo_ment << FL_USHIFT | T_IMEMO);
    VALUE_OF(wrapper_type, imemo_svar << FL_USHIFT | T_IMEMO);
    OFFSET_OF(entry_definition, rb_method_entry_t, def);
    OFFSET_OF(entry_owner, rb_method_entry_t, owner);
    OFFSET_OF(definition_id, rb_method_definition_t, original_id);
    OFFSET_OF(definition_serial, rb_method_definition_t, method_serial);
    VALUE_OF(last_operator_id, tLAST_OP_ID);

    VALUE_OF(string_heap_flag, RSTRING_NOEMBED);
    OFFSET_OF(string_pointer, struct RString, as.heap.ptr);
    OFFSET_OF(string_embedded, struct RString, as.embed.ary);
#if BEFORE(3, 2)
    VALUE_OF(string_length_mask, RSTRING_EMBED_LEN_MASK);
#else
    VALUE_OF(string_length_mask, 0);
#endif
    VALUE_OF(array_embedded_flag, RARRAY_EMBED_FLAG);
    VALUE_OF(array_length_mask, RARRAY_EMBED_LEN_MASK);
    OFFSET_OF(array_pointer, struct RArray, as.heap.ptr);

    // Each version has one of three places for a class's name, and 0 for the others.
    VALUE_OF(singleton_flag, FL_SINGLETON);
#if BEFORE(3, 2)
    OFFSET_OF(class_extension, struct RClass, ptr);
    OFFSET_OF(extension_variables, rb_classext_t, iv_tbl);
    OFFSET_OF(table_end, st_table, entries_bound);
    OFFSET_OF(table_entries, st_table, entries);
#else
    VALUE_OF(class_extension, 0);
    VALUE_OF(extension_variables, 0);
    VALUE_OF(table_end, 0);
    VALUE_OF(table_entries, 0);
#endif
#if !BEFORE(3, 2) && BEFORE(3, 3)
    VALUE_OF(class_values, sizeof(struct RClass) + offsetof(rb_classext_t, iv_ptr));
    OFFSET_OF(vm_shapes, rb_vm_t, shape_list);
    VALUE_OF(shape_size, sizeof(rb_shape_t));
    OFFSET_OF(shape_name, rb_shape_t, edge_name);
    OFFSET_OF(shape_count, rb_shape_t, next_iv_index);
    OFFSET_OF(shape_parent, rb_shape_t, parent_id);
#else
    VALUE_OF(class_values, 0);
    VALUE_OF(vm_shapes, 0);
    VALUE_OF(shape_size, 0);
    VALUE_OF(shape_name, 0);
    VALUE_OF(shape_count, 0);
    VALUE_OF(shape_parent, 0);
#endif
#if !BEFORE(3, 3)
    OFFSET_OF(class_path, struct RClass_and_rb_classext_t, classext.classpath);
    OFFSET_OF(class_attached, struct RClass_and_rb_classext_t, classext.as.singleton_class.attached_object);
#else
    VALUE_OF(class_path, 0);
    VALUE_OF(class_attached, 0);
#endif
}
