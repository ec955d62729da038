/*
 * errors.h
 *	  The SQLSTATEs that are schedpg's own.
 */
#ifndef SCHEDPG_ERRORS_H
#define SCHEDPG_ERRORS_H

#define ERRCODE_SCHED_NO_ROOM MAKE_SQLSTATE('S', 'P', '0', '0', '1')
#define ERRCODE_SCHED_FITS_NOWHERE MAKE_SQLSTATE('S', 'P', '0', '0', '2')
#define ERRCODE_SCHED_OVER_QUOTA MAKE_SQLSTATE('S', 'P', '0', '0', '3')
#define ERRCODE_SCHED_REJECTED MAKE_SQLSTATE('S', 'P', '0', '0', '4')
#define ERRCODE_SCHED_HOLD_LAPSED MAKE_SQLSTATE('S', 'P', '0', '0', '5')

#endif
