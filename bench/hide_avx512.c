/* Hides AVX-512 from a peer's process. OpenVINO's own cap leaves out its fully connected layers,
 * whose library asks the processor. Linux can make that question fault, and then this answers it.
 */
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

/* For this thread, and those that it starts. False if the processor or the kernel cannot. */
__attribute__((visibility("default"))) bool hide_avx512(void);

static bool allow_cpuid(bool allowed)
{
    return syscall(SYS_arch_prctl, ARCH_SET_CPUID, (unsigned long)allowed) == 0;
}

static void answer_cpuid(int number, siginfo_t *fault, void *context)
{
    static const unsigned char cpuid[] = {0x0F, 0xA2};
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const void *instruction;
    memcpy(&instruction, &registers[REG_RIP], sizeof instruction);
    if (fault->si_code != SI_KERNEL || memcmp(instruction, cpuid, sizeof cpuid) != 0) {
        signal(number, SIG_DFL); /* a real fault, which comes again */
        return;
    }
    unsigned leaf = (unsigned)registers[REG_RAX], subleaf = (unsigned)registers[REG_RCX], a, b, c,
             d;
    allow_cpuid(true);
    __cpuid_count(leaf, subleaf, a, b, c, d);
    allow_cpuid(false);
    if (leaf == 7 && subleaf == 0) b &= ~(bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL);
    registers[REG_RAX] = a;
    registers[REG_RBX] = b;
    registers[REG_RCX] = c;
    registers[REG_RDX] = d;
    registers[REG_RIP] += sizeof cpuid;
}

bool hide_avx512(void)
{
    const struct sigaction action = {.sa_sigaction = answer_cpuid, .sa_flags = SA_SIGINFO};
    return sigaction(SIGSEGV, &action, NULL) == 0 && allow_cpuid(false);
}
