/* Every kernel, compiled against the vector vocabulary that a target_*.c file included. */
#include "kernels/logistic.inc"
#include "kernels/word2vec.inc"

#define FM_KERNEL_TABLE(target) {.name = target, .w2v_steps = w2v_steps}
