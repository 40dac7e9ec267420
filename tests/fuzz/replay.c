/* Stands in for libFuzzer: runs a target on each file that is named. */

#include <sys/stat.h>

#include "tests/fuzz/fuzz.h"

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        FILE *file = fopen(argv[i], "rb");
        struct stat status = { 0 };

        if (!file || fstat(fileno(file), &status) < 0) {
            perror(argv[i]);
            return EXIT_FAILURE;
        }

        /* Of just its size, so that a read past the end is caught. */
        uint8_t *data = malloc((size_t)status.st_size);
        size_t size = fread(data, 1, (size_t)status.st_size, file);

        fclose(file);
        LLVMFuzzerTestOneInput(data, size);
        free(data);
    }
    return EXIT_SUCCESS;
}
