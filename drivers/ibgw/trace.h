/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tracepoints. Documentation/operating/telemetry.md shows them in use. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM ibgw

#if !defined(IBGW_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define IBGW_TRACE_H

#include <linux/tracepoint.h>

/* A node's description need not end within it, but strscpy() reads no further. */
#define IBGW_TRACE_NAME_LEN 64

TRACE_EVENT(ibgw_drop,
	    TP_PROTO(const char *device, const char *reason, unsigned int count,
		     unsigned long location),
	    TP_ARGS(device, reason, count, location),
	    TP_STRUCT__entry(__array(char, device, IBGW_TRACE_NAME_LEN)
			     __array(char, reason, 24)
			     __field(unsigned int, count)
			     __field(void *, location)),
	    TP_fast_assign(strscpy(__entry->device, device, sizeof(__entry->device));
			   strscpy(__entry->reason, reason, sizeof(__entry->reason));
			   __entry->count = count;
			   __entry->location = (void *)location;),
	    TP_printk("device=%s reason=%s count=%u location=%pS", __entry->device,
		      __entry->reason, __entry->count, __entry->location));

TRACE_EVENT(ibgw_channel_poll,
	    TP_PROTO(const char *device, u8 channel, u32 frames),
	    TP_ARGS(device, channel, frames),
	    TP_STRUCT__entry(__array(char, device, IBGW_TRACE_NAME_LEN)
			     __field(u8, channel)
			     __field(u32, frames)),
	    TP_fast_assign(strscpy(__entry->device, device, sizeof(__entry->device));
			   __entry->channel = channel;
			   __entry->frames = frames;),
	    TP_printk("device=%s channel=%u frames=%u", __entry->device, __entry->channel,
		      __entry->frames));

DECLARE_EVENT_CLASS(ibgw_state,
		    TP_PROTO(const char *device, u32 number, const char *from, const char *to),
		    TP_ARGS(device, number, from, to),
		    TP_STRUCT__entry(__array(char, device, IBGW_TRACE_NAME_LEN)
				     __field(u32, number)
				     __array(char, from, 12)
				     __array(char, to, 12)),
		    TP_fast_assign(strscpy(__entry->device, device, sizeof(__entry->device));
				   __entry->number = number;
				   strscpy(__entry->from, from, sizeof(__entry->from));
				   strscpy(__entry->to, to, sizeof(__entry->to));),
		    TP_printk("device=%s number=%u from=%s to=%s", __entry->device,
			      __entry->number, __entry->from, __entry->to));

#define IBGW_STATE_EVENT(name) \
	DEFINE_EVENT(ibgw_state, name, \
		     TP_PROTO(const char *device, u32 number, const char *from, const char *to), \
		     TP_ARGS(device, number, from, to))

/* The number is the carrier's ifindex, the port's, the QPN, the VL, and the priority. */
IBGW_STATE_EVENT(ibgw_link_state);
IBGW_STATE_EVENT(ibgw_port_state);
IBGW_STATE_EVENT(ibgw_qp_state);
IBGW_STATE_EVENT(ibgw_vl_state);
IBGW_STATE_EVENT(ibgw_pause_state);

#endif /* IBGW_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
