/* A kubeconfig, and what an exec plugin prints. Nothing that they name is read or run. */

#include <sys/mman.h>
#include <unistd.h>

#include "common/kube/identity.h"
#include "common/kube/kubeconfig.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("kubeconfig", 0);
    CLEANUP(kube_config_done) struct kube_config config = { 0 };
    cleanup_strlist struct strlist paths = { 0 };
    cleanup_error struct error err = { 0 };

    if (write(fd, data, size) != (ssize_t)size)
        abort();

    strlist_addf(&paths, "/proc/self/fd/%d", fd);
    kubeconfig_read(&paths, NULL, &config, &err);
    fuzz_note_refusal(err.message);
    close(fd);

    cleanup_free char *output = xstrndup((const char *)data, size);
    cleanup_identity struct identity identity = { 0 };
    int64_t expires_ms = 0;

    identity_take_exec_output(&identity, output, "client.authentication.k8s.io/v1", &expires_ms,
                              &err);
    return 0;
}
