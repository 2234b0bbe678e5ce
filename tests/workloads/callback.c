// A library that calls back into Python, or into Java if it is built with -DJNI.

#ifdef JNI
#include <jni.h>

JNIEXPORT jlong JNICALL Java_Callback_middle(JNIEnv *env, jclass class) {
    return (*env)->CallStaticLongMethod(env, class, (*env)->GetStaticMethodID(env, class, "inner", "()J")) + 1;
}
#else
long middle(long (*inner)(void)) {
    return inner() + 1;
}
#endif
