// A program with Python linked in, under a name of its own. It runs `python ARGUMENTS...`.

#include <Python.h>

int main(int argc, char **argv) {
    return Py_BytesMain(argc, argv);
}
