/* Loads a plugin, calls it and unloads it, and then lets the thread that did so exit. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void *use_plugin(void *path) {
    void *plugin = dlopen(path, RTLD_NOW);
    if (!plugin) {
        fprintf(stderr, "%s\n", dlerror());
        return NULL;
    }
    double (*sum)(void) = (double (*)(void))dlsym(plugin, "plugin_sum");
    const int right = sum && sum() == 1 << 21;
    return dlclose(plugin) == 0 && right ? path : NULL;
}

int main(int count, char **arguments) {
    for (int round = 0; round < 3; round++) {
        pthread_t thread;
        void *result = NULL;
        if (count != 2 || pthread_create(&thread, NULL, use_plugin, arguments[1]) ||
            pthread_join(thread, &result) || !result)
            return EXIT_FAILURE;
    }
    const pid_t child = fork(); /* runs the library's fork handlers */
    if (child == 0) _exit(use_plugin(arguments[1]) ? EXIT_SUCCESS : EXIT_FAILURE);
    int status = -1;
    return waitpid(child, &status, 0) == child && status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
