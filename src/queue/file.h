/*
 * file.h
 *	  YuniKorn's queues.yaml.
 */
#ifndef SCHEDPG_QUEUE_FILE_H
#define SCHEDPG_QUEUE_FILE_H

#include "queue/tree.h"

/* Validates every partition, and returns one. Reports what that one sets in vain. */
extern QueueTree *QueueFileRead(const char *text, const char *partition);

/* Leaves out draining queues. */
extern char *QueueFileWrite(const QueueTree *tree);

#endif
