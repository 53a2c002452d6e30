/* Prints a row for src/preload/stacks/offsets.rs, from the headers of one version of CPython:
 *
 *     cc offsets.c $(python3-config --includes) && ./a.out
 */
#define Py_BUILD_CORE
#include <Python.h>
#include <stddef.h>

#define PRINT(name, offset) printf("    %s: %zu,\n", #name, (size_t)(offset))

#if PY_MINOR_VERSION >= 13
#include <internal/pycore_runtime.h>
#define FIELD(name, type, member, listed) PRINT(name, offsetof(_Py_DebugOffsets, listed))
#else
#define FIELD(name, type, member, listed) PRINT(name, offsetof(type, member))
#endif

#if PY_MINOR_VERSION == 10
#include <frameobject.h>
#elif PY_MINOR_VERSION < 13
#include <internal/pycore_frame.h>
#endif

int main(void) {
    size_t frame_in_c_frame = 0, bytecode_index = 0, bytecode_copies = 0, ascii_text = sizeof(PyASCIIObject);
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
    frame_in_c_frame = offsetof(_PyCFrame, current_frame);
#elif PY_MINOR_VERSION >= 13
    ascii_text = offsetof(_Py_DebugOffsets, unicode_object.asciiobject_size);
#endif
#if PY_MINOR_VERSION >= 14
    bytecode_index = offsetof(_Py_DebugOffsets, interpreter_frame.tlbc_index);
    bytecode_copies = offsetof(_Py_DebugOffsets, code_object.co_tlbc);
#endif

    printf("const PYTHON_3_%d: Offsets = Offsets {\n", PY_MINOR_VERSION);
    FIELD(next_thread, PyThreadState, next, thread_state.next);
#if PY_MINOR_VERSION == 10
    PRINT(thread_id, 0);
    PRINT(top_frame, offsetof(PyThreadState, frame));
    PRINT(caller, offsetof(PyFrameObject, f_back));
    PRINT(code, offsetof(PyFrameObject, f_code));
    PRINT(instruction, offsetof(PyFrameObject, f_lasti));
    PRINT(owner, 0);
    PRINT(bytecode, 0);
#else
    FIELD(thread_id, PyThreadState, native_thread_id, thread_state.native_thread_id);
    FIELD(top_frame, PyThreadState, cframe, thread_state.current_frame);
    FIELD(caller, _PyInterpreterFrame, previous, interpreter_frame.previous);
    FIELD(code, _PyInterpreterFrame, f_code, interpreter_frame.executable);
    FIELD(instruction, _PyInterpreterFrame, prev_instr, interpreter_frame.instr_ptr);
    FIELD(owner, _PyInterpreterFrame, owner, interpreter_frame.owner);
    FIELD(bytecode, PyCodeObject, co_code_adaptive, code_object.co_code_adaptive);
#endif
    PRINT(frame_in_c_frame, frame_in_c_frame);
    PRINT(bytecode_index, bytecode_index);
    PRINT(bytecode_copies, bytecode_copies);
    FIELD(file, PyCodeObject, co_filename, code_object.filename);
    FIELD(function, PyCodeObject, co_name, code_object.name);
    FIELD(first_line, PyCodeObject, co_firstlineno, code_object.firstlineno);
    FIELD(line_table, PyCodeObject, co_linetable, code_object.linetable);
    FIELD(object_type, PyObject, ob_type, pyobject.ob_type);
    FIELD(length, PyASCIIObject, length, unicode_object.length);
    FIELD(text_state, PyASCIIObject, state, unicode_object.state);
    PRINT(ascii_text, ascii_text);
    FIELD(bytes, PyBytesObject, ob_sval, bytes_object.ob_sval);
    printf("};\n");
}
