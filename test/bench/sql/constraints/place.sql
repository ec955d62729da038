SELECT host FROM sched_place(:resources, placement_groups => :groups);
