# Verbs that race with a claim, or with themselves.
#
# Above READ COMMITTED the loser of a race gets 40001, so each permutation ends with its retry.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION IF NOT EXISTS schedpg;
    INSERT INTO sched_hosts (name, capacity) VALUES ('a', 'cpu=8'), ('b', 'cpu=4');
    SELECT sched_submit('old', 'cpu=4');
}

teardown
{
    DROP EXTENSION schedpg CASCADE;
}

session first
step x_rc           { BEGIN ISOLATION LEVEL READ COMMITTED; }
step x_rr           { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step x_ser          { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step x_submit       { SELECT host FROM sched_submit('new', 'cpu=4', hosts => ARRAY['a']); }
step x_release      { SELECT sched_release('old'); }
step x_move         { SELECT host, state FROM sched_move('old') ORDER BY 1; }
step x_confirm      { SELECT host, state FROM sched_confirm('old'); }
step x_fill_b       { SELECT host FROM sched_submit('new', 'cpu=4', hosts => ARRAY['b']); }
step x_commit       { COMMIT; }

session second
step y_rc           { BEGIN ISOLATION LEVEL READ COMMITTED; }
step y_rr           { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step y_ser          { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step y_drain        { SELECT job, to_host FROM sched_drain('a') ORDER BY 1; }
step y_grow         { SELECT host FROM sched_resize('old', 'cpu=8'); }
step y_submit       { SELECT host FROM sched_submit('new', 'cpu=4', hosts => ARRAY['a']); }
step y_differ       { SELECT host FROM sched_submit('new', 'cpu=1'); }
step y_release      { SELECT sched_release('old'); }
step y_revert       { SELECT host, state FROM sched_revert('old'); }
step y_commit       { COMMIT; }

session auditor
step audit          { SELECT job, host, state, resources FROM sched_placements ORDER BY 1, 2; SELECT * FROM sched_check(); }

# Drain first: the host gains nothing.
permutation x_rc y_rc y_drain x_submit y_commit x_commit x_submit audit
permutation x_rr y_rr y_drain x_submit y_commit x_commit x_submit audit
permutation x_ser y_ser y_drain x_submit y_commit x_commit x_submit audit

# Claim first: the drain reports the new instance too.
permutation x_rc y_rc x_submit y_drain x_commit y_commit y_drain audit
permutation x_rr y_rr x_submit y_drain x_commit y_commit y_drain audit
permutation x_ser y_ser x_submit y_drain x_commit y_commit y_drain audit

# A drain and a claim want the same target.
permutation x_rc y_rc x_fill_b y_drain x_commit y_commit y_drain audit
permutation x_rr y_rr x_fill_b y_drain x_commit y_commit y_drain audit
permutation x_ser y_ser x_fill_b y_drain x_commit y_commit y_drain audit

# A resize and a claim want the same room. One wins, and a refused resize keeps what it had.
permutation x_rc y_rc x_submit y_grow x_commit y_commit y_grow audit
permutation x_rr y_rr x_submit y_grow x_commit y_commit y_grow audit
permutation x_ser y_ser x_submit y_grow x_commit y_commit y_grow audit

# The same with the resize first.
permutation x_rc y_rc y_grow x_submit y_commit x_commit x_submit audit
permutation x_rr y_rr y_grow x_submit y_commit x_commit x_submit audit
permutation x_ser y_ser y_grow x_submit y_commit x_commit x_submit audit

# A submit sent twice has one effect.
permutation x_rc y_rc x_submit y_submit x_commit y_commit y_submit audit
permutation x_rr y_rr x_submit y_submit x_commit y_commit y_submit audit
permutation x_ser y_ser x_submit y_submit x_commit y_commit y_submit audit

# One name for two requests.
permutation x_rc y_rc x_submit y_differ x_commit y_commit y_differ audit
permutation x_rr y_rr x_submit y_differ x_commit y_commit y_differ audit
permutation x_ser y_ser x_submit y_differ x_commit y_commit y_differ audit

# A release sent twice has one effect.
permutation x_rc y_rc x_release y_release x_commit y_commit y_release audit
permutation x_rr y_rr x_release y_release x_commit y_commit y_release audit
permutation x_ser y_ser x_release y_release x_commit y_commit y_release audit

# A release during a move frees both ends.
permutation x_rc y_rc x_move y_release x_commit y_commit y_release audit
permutation x_rr y_rr x_move y_release x_commit y_commit y_release audit
permutation x_ser y_ser x_move y_release x_commit y_commit y_release audit

# Confirm against revert: the instance keeps exactly one end.
permutation x_move x_rc y_rc x_confirm y_revert x_commit y_commit y_revert audit
permutation x_move x_rr y_rr x_confirm y_revert x_commit y_commit y_revert audit
permutation x_move x_ser y_ser x_confirm y_revert x_commit y_commit y_revert audit
