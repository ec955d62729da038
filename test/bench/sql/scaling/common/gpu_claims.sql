-- Claims under both providers, on :hosts hosts with :shapes shapes.
\ir ../../gpu/load.sql
\connect
CALL step('first call', $$SELECT sched_place('cpu=1')$$);
CALL step('claim under `default`', $$SELECT sched_submit('d' || $1, shape($1))$$, 50);
CALL step('first claim under `gpu`', $$SELECT sched_submit('g0', shape(0), provider => 'gpu')$$);
CALL step('claim under `gpu`', $$SELECT sched_submit('g' || $1, shape($1), provider => 'gpu')$$, 50);
