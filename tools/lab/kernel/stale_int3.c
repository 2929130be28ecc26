// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * For the lab's guests only: survives a fault of QEMU's emulation (seen in 7.2, 10.0 and 11.1).
 *
 * The kernel switches a static key behind a temporary int3. With two CPUs, QEMU can keep a
 * translation of that int3 after memory has lost it, and the kernel dies of a breakpoint that is
 * not there. Storing to the byte once more makes QEMU translate it anew.
 */
#include <linux/kdebug.h>
#include <linux/module.h>
#include <linux/notifier.h>
#include <linux/ptrace.h>
#include <asm/special_insns.h>
#include <asm/text-patching.h>

#define MAX_TRIES 100

static DEFINE_PER_CPU(unsigned int, tries);
static unsigned int survived;
module_param(survived, uint, 0444);

/* write_cr0() refuses to clear the write protection. Interrupts are off. */
static void touch_text(u8 *byte)
{
	unsigned long cr0 = read_cr0();

	asm volatile("mov %1, %%cr0; lock orb $0, %0; mov %2, %%cr0"
		     : "+m" (*byte) : "r" (cr0 & ~X86_CR0_WP), "r" (cr0) : "memory", "cc");
}

static int on_trap(struct notifier_block *block, unsigned long kind, void *data)
{
	struct pt_regs *regs = ((struct die_args *)data)->regs;
	u8 *byte;

	if (kind != DIE_INT3 || user_mode(regs))
		return NOTIFY_DONE;

	/* If it is there, it is real, or the next patch's, which the kernel sees at another try. */
	byte = (u8 *)regs->ip - INT3_INSN_SIZE;
	if (READ_ONCE(*byte) != INT3_INSN_OPCODE)
		this_cpu_write(tries, 0);
	else if (this_cpu_inc_return(tries) > MAX_TRIES)
		return NOTIFY_DONE;
	touch_text(byte);
	regs->ip = (unsigned long)byte;
	survived++;
	return NOTIFY_STOP;
}

static struct notifier_block notifier = { .notifier_call = on_trap };

static int __init stale_int3_init(void)
{
	return register_die_notifier(&notifier);
}
module_init(stale_int3_init);

MODULE_DESCRIPTION("Survive QEMU's stale translations of int3");
MODULE_LICENSE("GPL");
