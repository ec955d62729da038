CREATE EXTENSION schedpg;
-- Example
INSERT INTO sched_hosts (name, capacity) VALUES ('h1', 'cpu=8');
SELECT host FROM sched_submit('billing', 'cpu=2', owner => 'finance');

CREATE ROLE shop;
SELECT sched_grant('shop', 'submit');

SET ROLE shop;
SELECT host FROM sched_submit('cart', 'cpu=2');
SELECT sched_release('billing');

-- Example
RESET ROLE;
SELECT sched_grant('shop', 'none');
DROP ROLE shop;

