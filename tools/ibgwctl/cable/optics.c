// SPDX-License-Identifier: GPL-2.0-or-later
/* Named optics and fibres. Documentation/operating/cable.md has the figures' origin. */
#include <math.h>
#include <strings.h>

#include "cable.h"

const char *const fibre_names[] = { "om3", "om4", "om5", "os2", NULL };

/* Within a speed, those that are to be suggested first come first. */
const struct optic optics[] = {
	{ "10gbase-sr", 1, { { 300, 2.6 }, { 400, 2.9 }, { 400, 2.9 } } },
	{ "10gbase-lr", 1, { [FIBRE_OS2] = { 10000, 6.2 } } },
	{ "25gbase-sr", 1, { { 70, 1.8 }, { 100, 1.9 }, { 100, 1.9 } } },
	{ "25gbase-lr", 1, { [FIBRE_OS2] = { 10000, 6.3 } } },
	{ "40gbase-sr4", 4, { { 100, 1.9 }, { 150, 1.5 }, { 150, 1.5 } } },
	{ "40gbase-lr4", 1, { [FIBRE_OS2] = { 10000, 6.7 } } },
	{ "100gbase-sr4", 4, { { 70, 1.8 }, { 100, 1.9 }, { 100, 1.9 } } },
	{ "100gbase-dr", 1, { [FIBRE_OS2] = { 500, 3 } } },
	{ "100gbase-fr1", 1, { [FIBRE_OS2] = { 2000, 4 } } },
	{ "100gbase-lr4", 1, { [FIBRE_OS2] = { 10000, 6.3 } } },
	{ "200gbase-sr4", 4, { { 70, 1.8 }, { 100, 1.9 }, { 100, 1.9 } } },
	{ "200gbase-dr4", 4, { [FIBRE_OS2] = { 500, 3 } } },
	{ "200gbase-fr4", 1, { [FIBRE_OS2] = { 2000, 4 } } },
	{ "200gbase-lr4", 1, { [FIBRE_OS2] = { 10000, 6.3 } } },
	{ "400gbase-sr4", 4, { { 60, 1.7 }, { 100, 1.8 }, { 100, 1.8 } } },
	{ "400gbase-sr4.2", 4, { { 70, 1.7 }, { 100, 1.8 }, { 150, 2 } } },
	{ "400gbase-sr8", 8, { { 70, 1.8 }, { 100, 1.9 }, { 100, 1.9 } } },
	{ "400gbase-dr4", 4, { [FIBRE_OS2] = { 500, 3 } } },
	{ "400gbase-fr4", 1, { [FIBRE_OS2] = { 2000, 4 } } },
	{ "400gbase-lr8", 1, { [FIBRE_OS2] = { 10000, 6.3 } } },
	{ "800gbase-sr8", 8, { { 60, 1.7 }, { 100, 1.8 }, { 100, 1.8 } } },
	{ "800gbase-dr8", 8, { [FIBRE_OS2] = { 500, 3 } } },
	{}
};

const struct optic *optic_find(const char *name)
{
	for (const struct optic *optic = optics; optic->name; optic++)
		if (!strcasecmp(name, optic->name))
			return optic;
	fail_usage("there is no optic `%s`; `ibgwctl cable show` lists them", name);
}

enum fibre optic_usual_fibre(const struct optic *optic)
{
	return optic->on[FIBRE_OM4].reach ? FIBRE_OM4 : FIBRE_OS2;
}

static void unless_given(double *figure, double usual)
{
	if (isnan(*figure))
		*figure = usual;
}

struct plan plan_with_defaults(const struct plan *plan)
{
	bool single_mode = plan->fibre == FIBRE_OS2;
	struct plan full = *plan;

	/* At 1310 nm and 850 nm. */
	unless_given(&full.attenuation, single_mode ? 0.4 : 3);
	unless_given(&full.pair_loss, 0.5);
	unless_given(&full.splice_loss, single_mode ? 0.15 : 0.3);
	unless_given(&full.margin, single_mode ? 2 : 1);
	if (plan->optic) {
		unless_given(&full.budget, plan->optic->on[plan->fibre].budget);
		unless_given(&full.reach, plan->optic->on[plan->fibre].reach);
	}
	return full;
}

void optics_show(void)
{
	static const struct field columns[] = {
		{ "optic" }, { "fibre" }, { "lanes" }, { "reach_m" }, { "budget_db" }, {}
	};
	struct json_object *rows = json_object_new_array();

	arguments_end();
	for (const struct optic *optic = optics; optic->name; optic++) {
		for (enum fibre fibre = 0; fibre < FIBRE_COUNT; fibre++) {
			struct json_object *row;

			if (!optic->on[fibre].reach)
				continue;
			row = json_object_new_object();
			put_text(row, "optic", optic->name);
			put_text(row, "fibre", fibre_names[fibre]);
			put_figure(row, "lanes", optic->lanes);
			put_figure(row, "reach_m", optic->on[fibre].reach);
			put_figure(row, "budget_db", optic->on[fibre].budget);
			json_object_array_add(rows, row);
		}
	}
	print_rows(rows, columns);
}
