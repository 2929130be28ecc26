/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What every command uses. A failure prints its cause and exits. */
#ifndef IBGW_IBGWCTL_IBGWCTL_H
#define IBGW_IBGWCTL_IBGWCTL_H

#include <stdio.h>

#include "netlink/listings.h"

enum status {
	STATUS_OK,
	STATUS_FAILED,
	STATUS_USAGE,
};

/* main.c */
extern bool json_wanted;
__attribute__((__noreturn__, __format__(printf, 1, 2))) void fail(const char *format, ...);
__attribute__((__noreturn__, __format__(printf, 1, 2))) void fail_usage(const char *format, ...);
__attribute__((__noreturn__)) void finish(enum status status);
bool command_has_keyword(const char *word);

/* arguments.c: each takes the next words of the command line. @what names them in an error. */
void arguments_set(char **words);
bool arguments_left(void);
char *const *arguments_peek(void);
void arguments_end(void);
const char *take_word(const char *what);
bool take_keyword(const char *keyword);
bool take_option(const char *keyword, bool *seen);
uint32_t take_number(const char *what, uint32_t largest);
double take_decimal(const char *what, double least, double largest);
uint32_t take_size(const char *what);
uint64_t take_rate(void);
uint32_t take_choice(const char *what, const char *const *choices);
bool take_address(struct nl_msg *request);
uint32_t interface_index(const char *name);

/* Each takes an option if it is next, and puts its value into the request. */
bool put_number(struct nl_msg *request, const char *keyword, bool *seen, int attribute,
		uint32_t least, uint32_t largest);
bool put_size(struct nl_msg *request, const char *keyword, bool *seen, int attribute);
bool put_choice(struct nl_msg *request, const char *keyword, bool *seen, int attribute,
		const char *const *choices);
bool put_rate(struct nl_msg *request, bool *seen);
void put_enabled(struct nl_msg *request);
bool put_vlan(struct nl_msg *request, bool *seen);

/* gateway_name.c */
const char *only_gateway(void);
const char *take_gateway(void);
const char *take_gateway_before(bool (*is_next)(char *const *words));
bool starts_with_number(char *const *words);
bool starts_with_address(char *const *words);
bool starts_with_last_name(char *const *words);

/* netlink.c */
extern struct ibgw_client client;
void notice_other_module(void);
void check(int result);
struct nl_msg *request_new(void);
struct nl_msg *request_on(const char *gateway);
struct nl_msg *request_on_gateway(void);
struct nl_msg *request_copy(struct nl_msg *request);
void request_put(struct nl_msg *request, int type, const void *data, size_t len);
void request_put_u32(struct nl_msg *request, int type, uint32_t value);
void request_post(struct nl_msg *request, uint8_t command, int flags);
void request_send(struct nl_msg *request, uint8_t command, int flags, message_handler *handler,
		  void *context);
int request_route(struct nl_msg *request, int tolerated);
void netlink_subscribe(const char *group);
int netlink_descriptor(void);
void netlink_receive(message_handler *handler, void *context);
struct json_object *fetch_rows(struct nl_msg *request, uint8_t command, int flags,
			       const struct field *fields);
void fetch_each(const char *name, const char *gateway, row_handler *handler, void *context);
struct json_object *fetch_listing(const char *name, const char *gateway);

/* output.c */
uint64_t row_number(struct json_object *row, const char *key);
const char *row_text(struct json_object *row, const char *key);
struct json_object *abbreviate(uint64_t number);
void print_safely(FILE *stream, const char *text);
void print_rows(struct json_object *rows, const struct field *fields);
void print_line(struct json_object *row, const struct field *fields);
void print_json(struct json_object *value);
void print_done(void);
void change(struct nl_msg *request, uint8_t command);
void list(const char *name);

#endif /* IBGW_IBGWCTL_IBGWCTL_H */
