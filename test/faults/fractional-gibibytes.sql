-- Kubernetes takes memory=1.1Gi, and prints it back in thousandths. Both are accepted, as about 1,181,116,007 bytes.
SELECT bool_and(abs((amounts::sched_resources -> 'memory') - 1181116007) < 1)
FROM unnest('{memory=1.1Gi, memory=1181116006400m}'::text[]) AS amounts;
