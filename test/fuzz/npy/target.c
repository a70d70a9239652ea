/* Any bytes, as a .npy file and as a .npz archive. */
#include "test/fuzz/fuzz.h"

void try_input(const uint8_t *data, size_t size) {
    try_file(".npy", data, size, read_bundle);
    try_file(".npz", data, size, read_bundle);
}
