// SPDX-License-Identifier: GPL-2.0-or-later
/* For the lab's debug kernel only: loading it commits one fault for each checker to find. */
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/slab.h>

static DEFINE_MUTEX(first);
static DEFINE_MUTEX(second);
static int result;

static noinline void use_after_free(void)
{
	int *freed = kzalloc(sizeof(*freed), GFP_KERNEL | __GFP_NOFAIL), *copy = freed;

	OPTIMIZER_HIDE_VAR(copy);
	kfree(freed);
	WRITE_ONCE(result, READ_ONCE(*copy));
}

/* Several, since a stack may keep a pointer to the last. */
static noinline void leak(void)
{
	int i;

	for (i = 0; i < 8; i++)
		WRITE_ONCE(result, !kzalloc(100, GFP_KERNEL));
}

static void lock_both(struct mutex *outer, struct mutex *inner)
{
	mutex_lock(outer);
	mutex_lock(inner);
	mutex_unlock(inner);
	mutex_unlock(outer);
}

static int __init faulty_init(void)
{
	/* First, because any other report turns lockdep off. */
	lock_both(&first, &second);
	lock_both(&second, &first);
	WRITE_ONCE(result, 1 << (READ_ONCE(result) + BITS_PER_LONG));
	use_after_free();
	leak();
	return 0;
}
module_init(faulty_init);

MODULE_DESCRIPTION("Faults for the debug kernel's checkers to find");
MODULE_LICENSE("GPL");
