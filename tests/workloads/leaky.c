/* An extension of Python that leaks. */
#include <Python.h>

static PyObject *keep_copy(PyObject *module, PyObject *argument) {
    static long count;
    long size = PyLong_AsLong(argument), *block = malloc(size);
    memset(block, 1, size);
    block[1] = ++count;
    __asm__ volatile("" : : "r"(block) : "memory");
    Py_RETURN_NONE;
}

PyMODINIT_FUNC PyInit_leaky(void) {
    static PyMethodDef methods[] = {{"keep_copy", keep_copy, METH_O}, {0}};
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "leaky", NULL, -1, methods};
    return PyModule_Create(&module);
}
