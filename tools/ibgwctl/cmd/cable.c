// SPDX-License-Identifier: GPL-2.0-or-later
/* `ibgwctl cable`: reading a plan from the command line. It never talks to the kernel. */
#include <math.h>

#include "cable/cable.h"
#include "cmd.h"
#include "quantity.h"

#define MAX_LENGTH	1e6
#define MAX_DECIBELS	100
#define MAX_JOINTS	1000
#define MAX_CIRCUITS	100000
#define MAX_STRANDS	10000000
#define MAX_BASE	144
/* A panel at each end. */
#define USUAL_PAIRS	2

struct given {
	bool optic, fibre, pairs, splices, lanes, links, spare, base, strands;
};

static bool take_figure(const char *keyword, double *figure, const struct unit *units,
			const char *example, double largest)
{
	bool seen = !isnan(*figure);
	const char *word;

	if (!take_option(keyword, &seen))
		return false;
	word = take_word(keyword);
	if (!quantity_read(word, units, figure))
		fail_usage("%s must be like %s, not `%s`", keyword, example, word);
	if (*figure > largest)
		fail_usage("%s is out of range: %s", keyword, word);
	return true;
}

static bool take_length(const char *keyword, double *length)
{
	static const struct unit units[] = {
		{ "", 1 }, { "m", 1 }, { "km", 1000 }, { "ft", 0.3048 }, {}
	};

	return take_figure(keyword, length, units, "80m, 1.5km or 300ft", MAX_LENGTH);
}

static bool take_loss(const char *keyword, double *loss)
{
	static const struct unit units[] = { { "", 1 }, { "db", 1 }, {} };

	return take_figure(keyword, loss, units, "0.35 or 0.35dB", MAX_DECIBELS);
}

static bool take_attenuation(double *attenuation)
{
	static const struct unit units[] = { { "", 1 }, { "db/km", 1 }, {} };

	return take_figure("attenuation", attenuation, units, "0.4 or 0.4dB/km", MAX_DECIBELS);
}

static bool take_count(const char *keyword, bool *seen, unsigned int *count, unsigned int least,
		       unsigned int largest)
{
	if (!take_option(keyword, seen))
		return false;
	*count = take_number(keyword, largest);
	if (*count < least)
		fail_usage("%s must be at least %u", keyword, least);
	return true;
}

static bool take_setting(struct plan *plan, struct given *given)
{
	if (take_option("optic", &given->optic)) {
		plan->optic = optic_find(take_word("the optic's name"));
		return true;
	}
	if (take_option("fibre", &given->fibre) || take_option("fiber", &given->fibre)) {
		plan->fibre = take_choice("the fibre", fibre_names);
		return true;
	}
	return take_length("length", &plan->length) || take_length("reach", &plan->reach) ||
	       take_attenuation(&plan->attenuation) || take_loss("pair-loss", &plan->pair_loss) ||
	       take_loss("splice-loss", &plan->splice_loss) || take_loss("margin", &plan->margin) ||
	       take_loss("budget", &plan->budget) ||
	       take_count("pairs", &given->pairs, &plan->pairs, 0, MAX_JOINTS) ||
	       take_count("splices", &given->splices, &plan->splices, 0, MAX_JOINTS) ||
	       take_count("lanes", &given->lanes, &plan->lanes, 1, 8) ||
	       take_count("links", &given->links, &plan->links, 1, MAX_CIRCUITS) ||
	       take_count("spare", &given->spare, &plan->spare_percent, 0, 1000) ||
	       take_count("base", &given->base, &plan->base, 2, MAX_BASE) ||
	       take_count("strands", &given->strands, &plan->strands, 1, MAX_STRANDS);
}

static void resolve_optic(struct plan *plan, const struct given *given)
{
	if (!plan->optic) {
		if (isnan(plan->budget) || !given->fibre)
			fail_usage("a plan needs an `optic`, or else a `budget` and a `fibre`");
		return;
	}
	if (given->lanes && plan->lanes != plan->optic->lanes)
		fail_usage("`lanes` of %s is %u", plan->optic->name, plan->optic->lanes);
	plan->lanes = plan->optic->lanes;
	if (!given->fibre)
		plan->fibre = optic_usual_fibre(plan->optic);
}

static void resolve_counts(struct plan *plan, const struct given *given)
{
	unsigned int in_path = path_pairs(&plan->path);

	if (!given->pairs)
		plan->pairs = plan->path.count ? in_path : USUAL_PAIRS;
	if (plan->pairs < in_path)
		fail_usage("`pairs` is %u, but the path alone has %u", plan->pairs, in_path);
	if (!given->base)
		plan->base = plan->lanes == 1 ? 2 : ferrule_width(plan);
	if (plan->base < 2 * plan->lanes)
		fail_usage("base must be at least %u, the strands of one link", 2 * plan->lanes);
}

static void take_plan(struct plan *plan)
{
	struct given given = {};
	bool has_path;

	*plan = (struct plan) {
		.length = NAN, .attenuation = NAN, .pair_loss = NAN, .splice_loss = NAN,
		.margin = NAN, .budget = NAN, .reach = NAN, .lanes = 1, .links = 1,
	};
	while (take_setting(plan, &given))
		continue;
	has_path = take_keyword("path");
	if (!has_path)
		arguments_end();
	resolve_optic(plan, &given);
	if (has_path)
		path_take(&plan->path, plan->lanes);
	if (isnan(plan->length))
		fail_usage("a plan needs a `length`");
	resolve_counts(plan, &given);
}

static void cable_check(void)
{
	struct json_object *report = json_object_new_object(), *problems = json_object_new_array();
	struct plan plan;
	bool passes;

	take_plan(&plan);
	put_text(report, "optic", plan.optic ? plan.optic->name : NULL);
	put_text(report, "fibre", fibre_names[plan.fibre]);
	json_object_object_add(report, "loss", loss_check(&plan, problems));
	json_object_object_add(report, "polarity", polarity_check(&plan, problems));
	json_object_object_add(report, "strands", strands_check(&plan, problems));
	passes = !json_object_array_length(problems);
	json_object_object_add(report, "problems", problems);
	json_object_object_add(report, "passes", json_object_new_boolean(passes));
	report_print(report);
	if (!passes)
		exit(STATUS_FAILED);
}

const struct command cable_commands[] = {
	{ "cable", "check",
	  "[optic OPTIC] [fibre om3|om4|om5|os2] [length LENGTH] [pairs N] [splices N] "
	  "[attenuation DB] [pair-loss DB] [splice-loss DB] [margin DB] [budget DB] [reach LENGTH] "
	  "[lanes 1..8] [links N] [spare PERCENT] [base N] [strands N] [path PART...]",
	  "Check a fibre plan's loss, polarity and strands. It needs a length, and an optic or a\n"
	  "      budget. A PART is mpo-a, mpo-b, mpo-c, duplex-ab, duplex-aa, adapter-a,\n"
	  "      adapter-b, adapter-duplex, cassette-a, cassette-b, cassette-br, cassette-af or\n"
	  "      cassette-u.",
	  cable_check },
	{ "cable", "show", "", "List the optics, with their reach and budget on each fibre.",
	  optics_show },
	{}
};
