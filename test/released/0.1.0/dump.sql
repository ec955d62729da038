--
-- PostgreSQL database dump
--


-- Dumped from database version 15.20 (Debian 15.20-0+deb12u1)
-- Dumped by pg_dump version 15.20 (Debian 15.20-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: sched; Type: SCHEMA; Schema: -; Owner: postgres
--

CREATE SCHEMA sched;


ALTER SCHEMA sched OWNER TO postgres;

--
-- Name: schedpg; Type: EXTENSION; Schema: -; Owner: -
--

CREATE EXTENSION IF NOT EXISTS schedpg WITH SCHEMA sched;


--
-- Name: EXTENSION schedpg; Type: COMMENT; Schema: -; Owner: 
--

COMMENT ON EXTENSION schedpg IS 'decides where work runs: placement, quotas and batch scheduling';


--
-- Name: as_rated(double precision[]); Type: FUNCTION; Schema: public; Owner: postgres
--

CREATE FUNCTION public.as_rated(ratings double precision[]) RETURNS double precision[]
    LANGUAGE sql STABLE
    RETURN ratings;


ALTER FUNCTION public.as_rated(ratings double precision[]) OWNER TO postgres;

--
-- Name: count_hosts(jsonb, text[]); Type: FUNCTION; Schema: public; Owner: postgres
--

CREATE FUNCTION public.count_hosts(server jsonb, hosts text[]) RETURNS jsonb
    LANGUAGE sql STABLE
    RETURN to_jsonb(cardinality(hosts));


ALTER FUNCTION public.count_hosts(server jsonb, hosts text[]) OWNER TO postgres;

--
-- Name: jobs_of(text); Type: FUNCTION; Schema: public; Owner: postgres
--

CREATE FUNCTION public.jobs_of(who text) RETURNS SETOF sched.sched_jobs
    LANGUAGE sql STABLE
    AS $$
    SELECT name, state, count, placed, resources, attributes, priority, queue, owner, reason, submitted_at FROM sched_jobs WHERE owner = who
$$;


ALTER FUNCTION public.jobs_of(who text) OWNER TO postgres;

--
-- Name: launch(text, sched.sched_resources); Type: FUNCTION; Schema: public; Owner: postgres
--

CREATE FUNCTION public.launch(name text, amounts sched.sched_resources) RETURNS SETOF sched.sched_placement
    LANGUAGE sql
    BEGIN ATOMIC
 SELECT sched_submit.job,
     sched_submit.instance,
     sched_submit.host,
     sched_submit.devices,
     sched_submit.resources,
     sched_submit.state
    FROM sched.sched_submit(launch.name, launch.amounts, owner => 'dee'::text) sched_submit(job, instance, host, devices, resources, state);
END;


ALTER FUNCTION public.launch(name text, amounts sched.sched_resources) OWNER TO postgres;

--
-- Name: not_last(jsonb, jsonb); Type: FUNCTION; Schema: public; Owner: postgres
--

CREATE FUNCTION public.not_last(host jsonb, server jsonb) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN ((host ->> 'name'::text) <> 'h6'::text);


ALTER FUNCTION public.not_last(host jsonb, server jsonb) OWNER TO postgres;

SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: pods; Type: TABLE; Schema: public; Owner: postgres
--

CREATE TABLE public.pods (
    name text NOT NULL,
    cores integer NOT NULL,
    node text,
    deleted boolean DEFAULT false NOT NULL
);


ALTER TABLE public.pods OWNER TO postgres;

--
-- Name: pod_request(public.pods); Type: FUNCTION; Schema: public; Owner: postgres
--

CREATE FUNCTION public.pod_request(pod public.pods) RETURNS jsonb
    LANGUAGE sql STABLE
    RETURN CASE WHEN (NOT (pod).deleted) THEN jsonb_build_object('resources', format('cpu=%s'::text, (pod).cores), 'owner', 'cy') ELSE NULL::jsonb END;


ALTER FUNCTION public.pod_request(pod public.pods) OWNER TO postgres;

--
-- Name: rack_number(jsonb, jsonb); Type: FUNCTION; Schema: public; Owner: postgres
--

CREATE FUNCTION public.rack_number(host jsonb, server jsonb) RETURNS double precision
    LANGUAGE sql STABLE
    RETURN ((host ->> 'rack'::text))::double precision;


ALTER FUNCTION public.rack_number(host jsonb, server jsonb) OWNER TO postgres;

--
-- Name: tick(); Type: FUNCTION; Schema: public; Owner: postgres
--

CREATE FUNCTION public.tick() RETURNS SETOF sched.sched_action
    LANGUAGE sql
    BEGIN ATOMIC
 SELECT sched_run.action,
     sched_run.job,
     sched_run.instance,
     sched_run.host
    FROM sched.sched_run() sched_run(action, job, instance, host)
   WHERE (sched_run.action = 'placed'::text);
END;


ALTER FUNCTION public.tick() OWNER TO postgres;

--
-- Name: waiting_jobs(); Type: FUNCTION; Schema: public; Owner: postgres
--

CREATE FUNCTION public.waiting_jobs() RETURNS SETOF sched.sched_jobs
    LANGUAGE sql STABLE
    BEGIN ATOMIC
 SELECT sched_jobs.name,
     sched_jobs.state,
     sched_jobs.count,
     sched_jobs.placed,
     sched_jobs.resources,
     sched_jobs.attributes,
     sched_jobs.priority,
     sched_jobs.queue,
     sched_jobs.owner,
     sched_jobs.reason,
     sched_jobs.submitted_at
    FROM sched.sched_jobs
   WHERE (sched_jobs.state <> 'placed'::text);
END;


ALTER FUNCTION public.waiting_jobs() OWNER TO postgres;

--
-- Name: budgets; Type: TABLE; Schema: public; Owner: postgres
--

CREATE TABLE public.budgets (
    team text NOT NULL,
    amounts sched.sched_resources DEFAULT 'cpu=1'::sched.sched_resources NOT NULL,
    CONSTRAINT budgets_amounts_check CHECK ((amounts OPERATOR(sched.<>) 'cpu=13'::sched.sched_resources))
);


ALTER TABLE public.budgets OWNER TO postgres;

--
-- Name: roomy; Type: VIEW; Schema: public; Owner: postgres
--

CREATE VIEW public.roomy AS
 SELECT sched_place.rank,
    sched_place.host,
    sched_place.preference,
    sched_place.score,
    sched_place.fits,
    sched_place.free
   FROM sched.sched_place('cpu=4'::sched.sched_resources, top => 3) sched_place(rank, host, preference, score, fits, free);


ALTER TABLE public.roomy OWNER TO postgres;

--
-- Name: sizes; Type: TABLE; Schema: public; Owner: postgres
--

CREATE TABLE public.sizes (
    amounts sched.sched_resources
)
PARTITION BY HASH (amounts);


ALTER TABLE public.sizes OWNER TO postgres;

--
-- Name: sizes_0; Type: TABLE; Schema: public; Owner: postgres
--

CREATE TABLE public.sizes_0 (
    amounts sched.sched_resources
);


ALTER TABLE public.sizes_0 OWNER TO postgres;

--
-- Name: sizes_1; Type: TABLE; Schema: public; Owner: postgres
--

CREATE TABLE public.sizes_1 (
    amounts sched.sched_resources
);


ALTER TABLE public.sizes_1 OWNER TO postgres;

--
-- Name: spending; Type: VIEW; Schema: public; Owner: postgres
--

CREATE VIEW public.spending AS
 SELECT sched_jobs.owner,
    sched.sum((sched_jobs.resources OPERATOR(sched.*) (sched_jobs.placed)::numeric)) AS amounts
   FROM sched.sched_jobs
  GROUP BY sched_jobs.owner;


ALTER TABLE public.spending OWNER TO postgres;

--
-- Name: vms; Type: TABLE; Schema: public; Owner: postgres
--

CREATE TABLE public.vms (
    id integer NOT NULL,
    resources sched.sched_resources,
    host text
);


ALTER TABLE public.vms OWNER TO postgres;

--
-- Name: whereabouts; Type: VIEW; Schema: public; Owner: postgres
--

CREATE VIEW public.whereabouts AS
 SELECT sched_placements.host,
    sched_placements.id,
    sched_placements.job,
    sched_placements.instance,
    sched_placements.devices,
    sched_placements.resources,
    sched_placements.state,
    sched_placements.placed_at,
    sched_placements.held_until,
    sched_host_usage.enabled,
    sched_host_usage.allocatable,
    sched_host_usage.used,
    sched_host_usage.free,
    sched_host_usage.instances
   FROM (sched.sched_placements
     JOIN sched.sched_host_usage USING (host));


ALTER TABLE public.whereabouts OWNER TO postgres;

--
-- Name: sizes_0; Type: TABLE ATTACH; Schema: public; Owner: postgres
--

ALTER TABLE ONLY public.sizes ATTACH PARTITION public.sizes_0 FOR VALUES WITH (modulus 2, remainder 0);


--
-- Name: sizes_1; Type: TABLE ATTACH; Schema: public; Owner: postgres
--

ALTER TABLE ONLY public.sizes ATTACH PARTITION public.sizes_1 FOR VALUES WITH (modulus 2, remainder 1);


--
-- Data for Name: budgets; Type: TABLE DATA; Schema: public; Owner: postgres
--

COPY public.budgets (team, amounts) FROM stdin;
empty	
zero	cpu=0
small	cpu=1m, example.com/dongle=1.5
usual	cpu=8, memory=32Gi
vast	memory=1000Ei
wide	volume-1=1, volume-10=10, volume-11=11, volume-12=12, volume-13=13, volume-14=14, volume-15=15, volume-16=16, volume-17=17, volume-18=18, volume-19=19, volume-2=2, volume-20=20, volume-21=21, volume-22=22, volume-23=23, volume-24=24, volume-25=25, volume-26=26, volume-27=27, volume-28=28, volume-29=29, volume-3=3, volume-30=30, volume-4=4, volume-5=5, volume-6=6, volume-7=7, volume-8=8, volume-9=9
\.


--
-- Data for Name: pods; Type: TABLE DATA; Schema: public; Owner: postgres
--

COPY public.pods (name, cores, node, deleted) FROM stdin;
old	1	h5	f
gone	1	\N	t
new	2	h6	f
\.


--
-- Data for Name: sizes_0; Type: TABLE DATA; Schema: public; Owner: postgres
--

COPY public.sizes_0 (amounts) FROM stdin;
cpu=4
cpu=5
cpu=6
\.


--
-- Data for Name: sizes_1; Type: TABLE DATA; Schema: public; Owner: postgres
--

COPY public.sizes_1 (amounts) FROM stdin;
cpu=1
cpu=2
cpu=3
cpu=7
cpu=8
\.


--
-- Data for Name: vms; Type: TABLE DATA; Schema: public; Owner: postgres
--

COPY public.vms (id, resources, host) FROM stdin;
1	cpu=1, memory=2Gi	h6
2	cpu=1, memory=2Gi	h2
3	cpu=1, memory=2Gi	h3
4	fpga=1	\N
\.


--
-- Data for Name: sched_attachment_rows; Type: TABLE DATA; Schema: sched; Owner: postgres
--

COPY sched.sched_attachment_rows (prefix, relation, mode, search_path, request, request_search_path) FROM stdin;
vms	public.vms	wait	public, sched, pg_temp	\N	\N
pods	public.pods	now	public, sched, pg_temp	public.pod_request	public, sched, pg_temp
\.


--
-- Data for Name: sched_cycle_rows; Type: TABLE DATA; Schema: sched; Owner: postgres
--

COPY sched.sched_cycle_rows (id, started_at, duration, policy, task_distribution, placed, pending) FROM stdin;
1	2026-12-26 09:46:41.271219+00	00:00:00.000059	first-fit	1	4	6
\.


--
-- Data for Name: sched_devices; Type: TABLE DATA; Schema: sched; Owner: postgres
--

COPY sched.sched_devices (host, name, resource, capacity, enabled) FROM stdin;
h1	gpu0	gpu	1	t
h1	gpu1	gpu	1	t
h2	gpu0	gpu	1	t
h2	gpu1	gpu	1	t
\.


--
-- Data for Name: sched_dynamic_tags; Type: TABLE DATA; Schema: sched; Owner: postgres
--

COPY sched.sched_dynamic_tags (name, tag, condition, enabled) FROM stdin;
busy	busy	host.instances > 5	t
\.


--
-- Data for Name: sched_event_rows; Type: TABLE DATA; Schema: sched; Owner: postgres
--

COPY sched.sched_event_rows (id, at, action, job, instance, host) FROM stdin;
1	2026-12-26 09:46:41.271779+00	placed	index	1	h1
2	2026-12-26 09:46:41.271862+00	placed	index	2	h2
3	2026-12-26 09:46:41.271865+00	placed	left	1	h3
4	2026-12-26 09:46:41.271867+00	placed	right	1	h4
5	2026-12-26 09:46:41.271869+00	reserved	huge	\N	big1
\.


--
-- Data for Name: sched_hosts; Type: TABLE DATA; Schema: sched; Owner: postgres
--

COPY sched.sched_hosts (name, capacity, tags, attributes, enabled, reserved, overcommit) FROM stdin;
h1	cpu=16, memory=64Gi	{ssd}	{"rack": 1}	t	memory=1Gi	{"memory": 1.5}
h2	cpu=16, memory=64Gi	{ssd}	{"rack": 2}	t	memory=1Gi	{"memory": 1.5}
h3	cpu=16, memory=64Gi	{ssd}	{"rack": 0}	t	memory=1Gi	{"memory": 1.5}
h4	cpu=16, memory=64Gi	{ssd}	{"rack": 1}	t	memory=1Gi	{"memory": 1.5}
h5	cpu=16, memory=64Gi	{}	{"rack": 2}	t	memory=1Gi	{"memory": 1.5}
h6	cpu=16, memory=64Gi	{}	{"rack": 0}	t	memory=1Gi	{"memory": 1.5}
big1	tape=4	{}	{}	t	\N	\N
big2	tape=4	{}	{}	t	\N	\N
seats	seat=3	{}	{}	t	\N	\N
in repair	cpu=64	{}	{}	f	\N	\N
\.


--
-- Data for Name: sched_job_rows; Type: TABLE DATA; Schema: sched; Owner: postgres
--

COPY sched.sched_job_rows (name, resources, require_tags, exclude_tags, prefer_tags, avoid_tags, condition, attributes, hosts, exclude_hosts, placement_groups, provider, options, count, min_count, placed, mode, priority, queue, owner, owner_groups, gang, gang_size, duration, hold, reason, submitted_at, arrival, waiting, forced, skips_default_tags, first_host, attachment, asked_queue, asked_resources, asked_count, asked_min_count, default_provider, waiting_kind) FROM stdin;
pair	cpu=1	\N	\N	\N	\N	\N	{"project": "shop"}	\N	\N	{close}	\N	\N	2	2	2	now	0	root.users.ann	ann	\N	\N	\N	\N	\N	\N	2026-12-26 09:46:41.260849+00	7	\N	f	f	\N	\N	\N	cpu=1	2	2	\N	\N
web	cpu=500m, memory=1Gi	\N	\N	{ssd}	\N	host.rack >= 0	\N	\N	{h6}	{even,loose}	\N	\N	3	3	3	now	5	root.users.ann	ann	\N	\N	\N	\N	\N	\N	2026-12-26 09:46:41.261128+00	11	\N	f	f	\N	\N	\N	cpu=500m, memory=1Gi	3	3	\N	\N
train	cpu=2, gpu=2	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	1	1	1	now	0	root.teams.ml	ann	{ml}	\N	\N	100 years	\N	\N	2026-12-26 09:46:41.261429+00	13	\N	f	f	\N	\N	root.teams.ml	cpu=2, gpu=2	1	1	\N	\N
infer	cpu=1, gpu=0.25	\N	\N	\N	\N	\N	\N	\N	\N	\N	gpu	\N	1	1	1	now	0	root.teams.ml	bob	\N	\N	\N	\N	\N	\N	2026-12-26 09:46:41.261654+00	15	\N	f	f	\N	\N	root.teams.ml	cpu=1, gpu=0.25	1	1	\N	\N
held	cpu=1	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	1	1	1	now	0	root.users.bob	bob	\N	\N	\N	\N	100 years	\N	2026-12-26 09:46:41.261879+00	17	\N	f	f	\N	\N	\N	cpu=1	1	1	\N	\N
confirmed	cpu=1	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	1	1	1	now	0	root.users.bob	bob	\N	\N	\N	\N	100 years	\N	2026-12-26 09:46:41.26216+00	19	\N	f	f	\N	\N	\N	cpu=1	1	1	\N	\N
adopted	cpu=1	\N	\N	\N	\N	\N	\N	{h6}	\N	\N	\N	{"overrides": {"ssd": "cpu=2"}}	1	1	1	now	0	root.users.bob	bob	\N	\N	\N	\N	\N	\N	2026-12-26 09:46:41.26261+00	21	\N	t	t	\N	\N	\N	cpu=1	1	1	\N	\N
late	cpu=1	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	1	1	0	batch	0	root.users.bob	bob	\N	\N	\N	\N	\N	waiting for the next cycle	2026-12-26 09:46:41.272146+00	57	5909845761231725465	f	f	\N	\N	\N	cpu=1	1	1	\N	6965906504903403128
backup	tape=1	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	2	2	2	now	0	root.users.bob	bob	\N	\N	\N	100 years	\N	\N	2026-12-26 09:46:41.2636+00	31	\N	f	f	\N	\N	\N	tape=1	2	2	\N	\N
db	cpu=2	\N	\N	\N	\N	\N	\N	\N	\N	{replicas}	picky	\N	3	3	3	now	0	root.users.ann	ann	\N	\N	\N	\N	\N	\N	2026-12-26 09:46:41.259738+00	4	\N	f	f	\N	\N	\N	cpu=2	3	3	\N	\N
grown	cpu=2	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	2	1	2	now	0	root.users.bob	bob	\N	\N	\N	\N	\N	\N	2026-12-26 09:46:41.262818+00	23	\N	f	f	\N	\N	\N	cpu=1	1	1	\N	\N
mine	cpu=1	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	1	1	1	now	0	root.users.level_submit	level_submit	\N	\N	\N	\N	\N	\N	2026-12-26 09:46:41.264426+00	35	\N	f	f	\N	\N	\N	cpu=1	1	1	\N	\N
vms/1	cpu=1, memory=2Gi	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	1	1	1	wait	0	root.users.postgres	postgres	\N	\N	\N	\N	\N	\N	2026-12-26 09:46:41.266435+00	37	\N	f	f	\N	vms	\N	cpu=1, memory=2Gi	1	1	\N	\N
vms/3	cpu=1, memory=2Gi	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	1	1	1	wait	0	root.users.postgres	postgres	\N	\N	\N	\N	\N	\N	2026-12-26 09:46:41.266729+00	41	\N	f	f	\N	vms	\N	cpu=1, memory=2Gi	1	1	\N	\N
vms/4	fpga=1	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	1	1	0	wait	0	root.users.postgres	postgres	\N	\N	\N	\N	\N	job "vms/4" fits nowhere, even when the hosts are empty. Hosts by the first predicate that refuses them: enabled: 1, capacity: 9.	2026-12-26 09:46:41.26696+00	42	-5040993311558077124	f	f	\N	vms	\N	fpga=1	1	1	\N	-8988198149951659100
vms/2	cpu=1, memory=2Gi	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	1	1	1	wait	0	root.users.postgres	postgres	\N	\N	\N	\N	\N	\N	2026-12-26 09:46:41.266641+00	39	\N	f	f	\N	vms	\N	cpu=1, memory=2Gi	1	1	\N	\N
pods/old	cpu=1	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	1	1	1	now	0	root.users.cy	cy	\N	\N	\N	\N	\N	\N	2026-12-26 09:46:41.26946+00	45	\N	t	t	\N	pods	\N	cpu=1	1	1	\N	\N
pods/new	cpu=2	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	1	1	1	try	0	root.users.cy	cy	\N	\N	\N	\N	\N	\N	2026-12-26 09:46:41.269749+00	47	\N	f	f	\N	pods	\N	cpu=2	1	1	\N	\N
launcher	cpu=1	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	1	1	0	batch	0	root.users.bob	bob	\N	mpi	2	\N	\N	gang "mpi" has 1 of 2 jobs	2026-12-26 09:46:41.270648+00	51	5909845761231725465	f	f	\N	\N	\N	cpu=1	1	1	\N	6011811248729787761
partial	seat=1	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	5	1	3	wait	0	root.users.bob	bob	\N	\N	\N	\N	\N	no room for job "partial". Hosts by the first predicate that refuses them: enabled: 1, capacity: 9.	2026-12-26 09:46:41.263236+00	28	-1073293785104109273	f	f	\N	\N	\N	seat=1	5	1	\N	4330496219550032511
index	cpu=1, memory=512Mi	\N	\N	\N	\N	\N	{"watts": 20}	\N	\N	\N	\N	\N	2	1	2	batch	0	root.users.postgres	postgres	\N	\N	\N	\N	\N	\N	2026-12-26 09:46:41.270052+00	48	\N	f	f	\N	\N	\N	cpu=1, memory=512Mi	2	1	\N	\N
left	cpu=1	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	1	1	1	batch	0	root.users.bob	bob	\N	running	2	\N	\N	\N	2026-12-26 09:46:41.270228+00	49	\N	f	f	\N	\N	\N	cpu=1	1	1	\N	\N
right	cpu=1	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	1	1	1	batch	0	root.users.bob	bob	\N	running	2	\N	\N	\N	2026-12-26 09:46:41.270487+00	50	\N	f	f	\N	\N	\N	cpu=1	1	1	\N	\N
huge	tape=4	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	2	2	0	batch	9	root.users.bob	bob	\N	\N	\N	\N	\N	no room for job "huge". Hosts by the first predicate that refuses them: enabled: 1, capacity: 9.	2026-12-26 09:46:41.270801+00	52	4177739815445618157	f	f	\N	\N	\N	tape=4	2	2	\N	3921456259132274806
\.


--
-- Data for Name: sched_placement_groups; Type: TABLE DATA; Schema: sched; Owner: postgres
--

COPY sched.sched_placement_groups (name, policy, topology, strict, max_per_domain, max_skew) FROM stdin;
loose	apart	\N	f	1	1
close	together	rack	t	1	1
even	balanced	rack	t	1	1
replicas	apart	rack	t	1	1
\.


--
-- Data for Name: sched_placement_rows; Type: TABLE DATA; Schema: sched; Owner: postgres
--

COPY sched.sched_placement_rows (id, job, instance, host, devices, resources, state, placed_at, held_until, ends_at, device_amounts, groups, project, exclusive, condition, from_host, balanced_in) FROM stdin;
1	db	1	h2	{}	cpu=2	active	2026-12-26 09:46:41.260253+00	\N	\N	\N	{replicas}	\N	f	\N	\N	\N
3	db	3	h3	{}	cpu=2	active	2026-12-26 09:46:41.260253+00	\N	\N	\N	{replicas}	\N	f	\N	\N	\N
5	pair	1	h4	{}	cpu=1	active	2026-12-26 09:46:41.260938+00	\N	\N	\N	{close}	shop	f	\N	\N	\N
6	pair	2	h1	{}	cpu=1	active	2026-12-26 09:46:41.260938+00	\N	\N	\N	{close}	shop	f	\N	\N	\N
8	web	1	h4	{}	cpu=500m, memory=1Gi	active	2026-12-26 09:46:41.26123+00	\N	\N	\N	{even,loose}	\N	f	\N	\N	{"rack \\"1\\" of even"}
9	web	2	h2	{}	cpu=500m, memory=1Gi	active	2026-12-26 09:46:41.26123+00	\N	\N	\N	{even,loose}	\N	f	\N	\N	{"rack \\"2\\" of even"}
10	web	3	h3	{}	cpu=500m, memory=1Gi	active	2026-12-26 09:46:41.26123+00	\N	\N	\N	{even,loose}	\N	f	\N	\N	{"rack \\"0\\" of even"}
12	train	1	h2	{gpu0,gpu1}	cpu=2, gpu=2	active	2026-12-26 09:46:41.261505+00	\N	2126-12-26 09:46:41.261505+00	{1000,1000}	\N	\N	f	\N	\N	\N
14	infer	1	h1	{gpu0}	cpu=1, gpu=0.25	active	2026-12-26 09:46:41.261732+00	\N	\N	{250}	\N	\N	f	\N	\N	\N
16	held	1	h5	{}	cpu=1	held	2026-12-26 09:46:41.261934+00	2126-12-26 09:46:41.261934+00	\N	\N	\N	\N	f	\N	\N	\N
18	confirmed	1	h6	{}	cpu=1	active	2026-12-26 09:46:41.262208+00	\N	\N	\N	\N	\N	f	\N	\N	\N
20	adopted	1	h6	{}	cpu=1	active	2026-12-26 09:46:41.262672+00	\N	\N	\N	\N	\N	f	\N	\N	\N
24	grown	2	h6	{}	cpu=2	active	2026-12-26 09:46:41.263086+00	\N	\N	\N	\N	\N	f	\N	\N	\N
25	partial	1	seats	{}	seat=1	active	2026-12-26 09:46:41.263385+00	\N	\N	\N	\N	\N	f	\N	\N	\N
26	partial	2	seats	{}	seat=1	active	2026-12-26 09:46:41.263385+00	\N	\N	\N	\N	\N	f	\N	\N	\N
27	partial	3	seats	{}	seat=1	active	2026-12-26 09:46:41.263385+00	\N	\N	\N	\N	\N	f	\N	\N	\N
29	backup	1	big1	{}	tape=1	active	2026-12-26 09:46:41.263661+00	\N	2126-12-26 09:46:41.263661+00	\N	\N	\N	f	\N	\N	\N
30	backup	2	big2	{}	tape=1	active	2026-12-26 09:46:41.263661+00	\N	2126-12-26 09:46:41.263661+00	\N	\N	\N	f	\N	\N	\N
32	db	2	h4	{}	cpu=2	arriving	2026-12-26 09:46:41.264001+00	\N	\N	\N	{replicas}	\N	f	\N	h1	\N
2	db	2	h1	{}	cpu=2	leaving	2026-12-26 09:46:41.260253+00	\N	\N	\N	{replicas}	\N	f	\N	\N	\N
33	grown	1	h3	{}	cpu=2	arriving	2026-12-26 09:46:41.264183+00	\N	\N	\N	\N	\N	f	\N	h4	\N
22	grown	1	h4	{}	cpu=2	leaving	2026-12-26 09:46:41.262868+00	\N	\N	\N	\N	\N	f	\N	\N	\N
34	mine	1	h1	{}	cpu=1	active	2026-12-26 09:46:41.264481+00	\N	\N	\N	\N	\N	f	\N	\N	\N
36	vms/1	1	h6	{}	cpu=1, memory=2Gi	active	2026-12-26 09:46:41.266517+00	\N	\N	\N	\N	\N	f	\N	\N	\N
40	vms/3	1	h3	{}	cpu=1, memory=2Gi	active	2026-12-26 09:46:41.266771+00	\N	\N	\N	\N	\N	f	\N	\N	\N
43	vms/2	1	h1	{}	cpu=1, memory=2Gi	arriving	2026-12-26 09:46:41.267358+00	\N	\N	\N	\N	\N	f	\N	h2	\N
38	vms/2	1	h2	{}	cpu=1, memory=2Gi	leaving	2026-12-26 09:46:41.266703+00	\N	\N	\N	\N	\N	f	\N	\N	\N
44	pods/old	1	h5	{}	cpu=1	active	2026-12-26 09:46:41.26951+00	\N	\N	\N	\N	\N	f	\N	\N	\N
46	pods/new	1	h6	{}	cpu=2	active	2026-12-26 09:46:41.269797+00	\N	\N	\N	\N	\N	f	\N	\N	\N
53	index	1	h1	{}	cpu=1, memory=512Mi	active	2026-12-26 09:46:41.271438+00	\N	\N	\N	\N	\N	f	\N	\N	\N
54	index	2	h2	{}	cpu=1, memory=512Mi	active	2026-12-26 09:46:41.271438+00	\N	\N	\N	\N	\N	f	\N	\N	\N
55	left	1	h3	{}	cpu=1	active	2026-12-26 09:46:41.271458+00	\N	\N	\N	\N	\N	f	\N	\N	\N
56	right	1	h4	{}	cpu=1	active	2026-12-26 09:46:41.271468+00	\N	\N	\N	\N	\N	f	\N	\N	\N
\.


--
-- Data for Name: sched_plugin_rows; Type: TABLE DATA; Schema: sched; Owner: postgres
--

COPY sched.sched_plugin_rows (name, kind, weight, function, pre, reduce, function_search_path, pre_search_path, reduce_search_path) FROM stdin;
not-last	predicate	\N	public.not_last	public.count_hosts	\N	public, sched, pg_temp	public, sched, pg_temp	\N
high-rack	priority	2	public.rack_number	public.count_hosts	public.as_rated	public, sched, pg_temp	public, sched, pg_temp	public, sched, pg_temp
\.


--
-- Data for Name: sched_policies; Type: TABLE DATA; Schema: sched; Owner: postgres
--

COPY sched.sched_policies (name, task_dist, var_cpu_share, current) FROM stdin;
max-min	5	0.5	f
first-fit	1	\N	t
\.


--
-- Data for Name: sched_provider_rows; Type: TABLE DATA; Schema: sched; Owner: postgres
--

COPY sched.sched_provider_rows (name, predicates, priorities, weights) FROM stdin;
picky	{not-last}	{high-rack,least-allocated}	{"high-rack": 3}
\.


--
-- Data for Name: sched_queue_rules; Type: TABLE DATA; Schema: sched; Owner: postgres
--

COPY sched.sched_queue_rules ("position", rule, value, create_queue, filter, parent) FROM stdin;
1	provided	\N	f	\N	\N
2	user	\N	t	{"type": "deny", "users": ["guest"]}	{"name": "fixed", "value": "root.users"}
\.


--
-- Data for Name: sched_queues; Type: TABLE DATA; Schema: sched; Owner: postgres
--

COPY sched.sched_queues (path, guaranteed, max, max_jobs, submit_acl, admin_acl, properties, limits, template, leaf, dynamic, draining) FROM stdin;
root	\N	\N	\N	*	\N	\N	\N	\N	f	f	f
root.teams	\N	cpu=10	\N	\N	\N	\N	\N	\N	f	f	f
root.teams.ml	cpu=4	gpu=3	5	\N	ann	{"application.sort.policy": "fair"}	[{"users": ["*"], "maxresources": {"gpu": "2"}}]	\N	t	f	f
root.users	\N	\N	\N	\N	\N	\N	\N	{"resources": {"max": {"cpu": "60"}}, "maxapplications": 30}	f	f	f
root.users.ann	\N	cpu=60	30	\N	\N	\N	\N	\N	t	t	f
root.users.bob	\N	cpu=60	30	\N	\N	\N	\N	\N	t	t	f
root.users.level_submit	\N	cpu=60	30	\N	\N	\N	\N	\N	t	t	f
root.users.postgres	\N	cpu=60	30	\N	\N	\N	\N	\N	t	t	f
root.users.cy	\N	cpu=60	30	\N	\N	\N	\N	\N	t	t	f
\.


--
-- Data for Name: sched_reservation_rows; Type: TABLE DATA; Schema: sched; Owner: postgres
--

COPY sched.sched_reservation_rows (arrival, job, gang, since, starts_at, hosts, timed_out_at) FROM stdin;
52	huge	\N	2026-12-26 09:46:41.271508+00	2126-12-26 09:46:41.263661+00	{big1}	\N
\.


--
-- Data for Name: sched_shapes; Type: TABLE DATA; Schema: sched; Owner: postgres
--

COPY sched.sched_shapes (resources, condition, weight) FROM stdin;
cpu=1, gpu=0.5	host.rack > 0	2
\.


--
-- Data for Name: sched_tag_policies; Type: TABLE DATA; Schema: sched; Owner: postgres
--

COPY sched.sched_tag_policies (name, tag, condition, strategy, enabled) FROM stdin;
shops	ssd	server.project == "shop"	require	t
\.


--
-- Data for Name: sched_tags; Type: TABLE DATA; Schema: sched; Owner: postgres
--

COPY sched.sched_tags (name, default_strategy, id, description) FROM stdin;
busy	avoid	tag-1	has much to do
\.


--
-- Data for Name: sched_worker_rows; Type: TABLE DATA; Schema: sched; Owner: postgres
--

COPY sched.sched_worker_rows (policy) FROM stdin;
score
\.


--
-- Name: sched_ids; Type: SEQUENCE SET; Schema: sched; Owner: postgres
--

SELECT pg_catalog.setval('sched.sched_ids', 57, true);


--
-- Name: budgets budgets_pkey; Type: CONSTRAINT; Schema: public; Owner: postgres
--

ALTER TABLE ONLY public.budgets
    ADD CONSTRAINT budgets_pkey PRIMARY KEY (team);


--
-- Name: pods pods_pkey; Type: CONSTRAINT; Schema: public; Owner: postgres
--

ALTER TABLE ONLY public.pods
    ADD CONSTRAINT pods_pkey PRIMARY KEY (name);


--
-- Name: vms vms_pkey; Type: CONSTRAINT; Schema: public; Owner: postgres
--

ALTER TABLE ONLY public.vms
    ADD CONSTRAINT vms_pkey PRIMARY KEY (id);


--
-- Name: budgets_amounts_idx; Type: INDEX; Schema: public; Owner: postgres
--

CREATE INDEX budgets_amounts_idx ON public.budgets USING btree (amounts);


--
-- Name: pods sched_columns; Type: TRIGGER; Schema: public; Owner: postgres
--

CREATE TRIGGER sched_columns BEFORE UPDATE OF node ON public.pods FOR EACH STATEMENT EXECUTE FUNCTION sched.sched_attached_trigger();


--
-- Name: vms sched_columns; Type: TRIGGER; Schema: public; Owner: postgres
--

CREATE TRIGGER sched_columns BEFORE UPDATE OF host, resources ON public.vms FOR EACH STATEMENT EXECUTE FUNCTION sched.sched_attached_trigger();


--
-- Name: pods sched_settle; Type: TRIGGER; Schema: public; Owner: postgres
--

CREATE TRIGGER sched_settle AFTER INSERT OR DELETE OR UPDATE ON public.pods FOR EACH ROW EXECUTE FUNCTION sched.sched_attached_trigger();


--
-- Name: vms sched_settle; Type: TRIGGER; Schema: public; Owner: postgres
--

CREATE TRIGGER sched_settle AFTER INSERT OR DELETE OR UPDATE ON public.vms FOR EACH ROW EXECUTE FUNCTION sched.sched_attached_trigger();


--
-- Name: pods sched_sweep; Type: TRIGGER; Schema: public; Owner: postgres
--

CREATE TRIGGER sched_sweep AFTER INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.pods FOR EACH STATEMENT EXECUTE FUNCTION sched.sched_attached_trigger();


--
-- Name: vms sched_sweep; Type: TRIGGER; Schema: public; Owner: postgres
--

CREATE TRIGGER sched_sweep AFTER INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.vms FOR EACH STATEMENT EXECUTE FUNCTION sched.sched_attached_trigger();


--
-- Name: pods ~sched_claim; Type: TRIGGER; Schema: public; Owner: postgres
--

CREATE TRIGGER "~sched_claim" BEFORE INSERT OR UPDATE ON public.pods FOR EACH ROW EXECUTE FUNCTION sched.sched_attached_trigger();


--
-- Name: vms ~sched_claim; Type: TRIGGER; Schema: public; Owner: postgres
--

CREATE TRIGGER "~sched_claim" BEFORE INSERT OR UPDATE ON public.vms FOR EACH ROW EXECUTE FUNCTION sched.sched_attached_trigger();


--
-- Name: SCHEMA sched; Type: ACL; Schema: -; Owner: postgres
--

GRANT USAGE ON SCHEMA sched TO level_read;
GRANT USAGE ON SCHEMA sched TO level_submit;
GRANT USAGE ON SCHEMA sched TO level_operate;
GRANT USAGE ON SCHEMA sched TO level_admin;


--
-- Name: TABLE sched_jobs; Type: ACL; Schema: sched; Owner: postgres
--

GRANT SELECT ON TABLE sched.sched_jobs TO level_read;
GRANT SELECT ON TABLE sched.sched_jobs TO level_submit;
GRANT SELECT ON TABLE sched.sched_jobs TO level_operate;
GRANT SELECT ON TABLE sched.sched_jobs TO level_admin;


--
-- Name: FUNCTION sched_submit(job text, resources sched.sched_resources, require_tags text[], exclude_tags text[], prefer_tags text[], avoid_tags text[], condition text, attributes jsonb, hosts text[], exclude_hosts text[], placement_groups text[], provider text, options jsonb, count integer, min_count integer, mode text, priority integer, queue text, owner text, owner_groups text[], gang text, gang_size integer, duration interval, hold interval, force boolean); Type: ACL; Schema: sched; Owner: postgres
--

GRANT ALL ON FUNCTION sched.sched_submit(job text, resources sched.sched_resources, require_tags text[], exclude_tags text[], prefer_tags text[], avoid_tags text[], condition text, attributes jsonb, hosts text[], exclude_hosts text[], placement_groups text[], provider text, options jsonb, count integer, min_count integer, mode text, priority integer, queue text, owner text, owner_groups text[], gang text, gang_size integer, duration interval, hold interval, force boolean) TO level_submit;
GRANT ALL ON FUNCTION sched.sched_submit(job text, resources sched.sched_resources, require_tags text[], exclude_tags text[], prefer_tags text[], avoid_tags text[], condition text, attributes jsonb, hosts text[], exclude_hosts text[], placement_groups text[], provider text, options jsonb, count integer, min_count integer, mode text, priority integer, queue text, owner text, owner_groups text[], gang text, gang_size integer, duration interval, hold interval, force boolean) TO level_operate;
GRANT ALL ON FUNCTION sched.sched_submit(job text, resources sched.sched_resources, require_tags text[], exclude_tags text[], prefer_tags text[], avoid_tags text[], condition text, attributes jsonb, hosts text[], exclude_hosts text[], placement_groups text[], provider text, options jsonb, count integer, min_count integer, mode text, priority integer, queue text, owner text, owner_groups text[], gang text, gang_size integer, duration interval, hold interval, force boolean) TO level_admin;


--
-- Name: FUNCTION sched_run(policy text, window_size integer, max_jobs integer); Type: ACL; Schema: sched; Owner: postgres
--

GRANT ALL ON FUNCTION sched.sched_run(policy text, window_size integer, max_jobs integer) TO level_operate;
GRANT ALL ON FUNCTION sched.sched_run(policy text, window_size integer, max_jobs integer) TO level_admin;


--
-- Name: FUNCTION sched_attach(relation regclass, host_column name, request text, mode text); Type: ACL; Schema: sched; Owner: postgres
--

GRANT ALL ON FUNCTION sched.sched_attach(relation regclass, host_column name, request text, mode text) TO level_operate;
GRANT ALL ON FUNCTION sched.sched_attach(relation regclass, host_column name, request text, mode text) TO level_admin;


--
-- Name: FUNCTION sched_attached_trigger(); Type: ACL; Schema: sched; Owner: postgres
--

GRANT ALL ON FUNCTION sched.sched_attached_trigger() TO level_operate;
GRANT ALL ON FUNCTION sched.sched_attached_trigger() TO level_admin;


--
-- Name: FUNCTION sched_builtin_plugins(OUT kind text, OUT name text, OUT description text, OUT weight integer); Type: ACL; Schema: sched; Owner: postgres
--

GRANT ALL ON FUNCTION sched.sched_builtin_plugins(OUT kind text, OUT name text, OUT description text, OUT weight integer) TO level_read;
GRANT ALL ON FUNCTION sched.sched_builtin_plugins(OUT kind text, OUT name text, OUT description text, OUT weight integer) TO level_submit;
GRANT ALL ON FUNCTION sched.sched_builtin_plugins(OUT kind text, OUT name text, OUT description text, OUT weight integer) TO level_operate;
GRANT ALL ON FUNCTION sched.sched_builtin_plugins(OUT kind text, OUT name text, OUT description text, OUT weight integer) TO level_admin;


--
-- Name: FUNCTION sched_builtin_providers(OUT name text, OUT predicates text[], OUT priorities text[]); Type: ACL; Schema: sched; Owner: postgres
--

GRANT ALL ON FUNCTION sched.sched_builtin_providers(OUT name text, OUT predicates text[], OUT priorities text[]) TO level_read;
GRANT ALL ON FUNCTION sched.sched_builtin_providers(OUT name text, OUT predicates text[], OUT priorities text[]) TO level_submit;
GRANT ALL ON FUNCTION sched.sched_builtin_providers(OUT name text, OUT predicates text[], OUT priorities text[]) TO level_operate;
GRANT ALL ON FUNCTION sched.sched_builtin_providers(OUT name text, OUT predicates text[], OUT priorities text[]) TO level_admin;


--
-- Name: FUNCTION sched_check(); Type: ACL; Schema: sched; Owner: postgres
--

GRANT ALL ON FUNCTION sched.sched_check() TO level_read;
GRANT ALL ON FUNCTION sched.sched_check() TO level_submit;
GRANT ALL ON FUNCTION sched.sched_check() TO level_operate;
GRANT ALL ON FUNCTION sched.sched_check() TO level_admin;


--
-- Name: FUNCTION sched_confirm(job text, instance integer); Type: ACL; Schema: sched; Owner: postgres
--

GRANT ALL ON FUNCTION sched.sched_confirm(job text, instance integer) TO level_submit;
GRANT ALL ON FUNCTION sched.sched_confirm(job text, instance integer) TO level_operate;
GRANT ALL ON FUNCTION sched.sched_confirm(job text, instance integer) TO level_admin;


--
-- Name: FUNCTION sched_copy_stats(); Type: ACL; Schema: sched; Owner: postgres
--

GRANT ALL ON FUNCTION sched.sched_copy_stats() TO level_read;
GRANT ALL ON FUNCTION sched.sched_copy_stats() TO level_submit;
GRANT ALL ON FUNCTION sched.sched_copy_stats() TO level_operate;
GRANT ALL ON FUNCTION sched.sched_copy_stats() TO level_admin;


--
-- Name: FUNCTION sched_detach(relation regclass); Type: ACL; Schema: sched; Owner: postgres
--

GRANT ALL ON FUNCTION sched.sched_detach(relation regclass) TO level_operate;
GRANT ALL ON FUNCTION sched.sched_detach(relation regclass) TO level_admin;


--
-- Name: FUNCTION sched_drain(host text, lost boolean); Type: ACL; Schema: sched; Owner: postgres
--

GRANT ALL ON FUNCTION sched.sched_drain(host text, lost boolean) TO level_operate;
GRANT ALL ON FUNCTION sched.sched_drain(host text, lost boolean) TO level_admin;


--
-- Name: FUNCTION sched_dump_queues(); Type: ACL; Schema: sched; Owner: postgres
--

GRANT ALL ON FUNCTION sched.sched_dump_queues() TO level_read;
GRANT ALL ON FUNCTION sched.sched_dump_queues() TO level_submit;
GRANT ALL ON FUNCTION sched.sched_dump_queues() TO level_operate;
GRANT ALL ON FUNCTION sched.sched_dump_queues() TO level_admin;


--
-- Name: FUNCTION sched_explain(resources sched.sched_resources, require_tags text[], exclude_tags text[], prefer_tags text[], avoid_tags text[], condition text, attributes jsonb, hosts text[], exclude_hosts text[], placement_groups text[], provider text, options jsonb); Type: ACL; Schema: sched; Owner: postgres
--

GRANT ALL ON FUNCTION sched.sched_explain(resources sched.sched_resources, require_tags text[], exclude_tags text[], prefer_tags text[], avoid_tags text[], condition text, attributes jsonb, hosts text[], exclude_hosts text[], placement_groups text[], provider text, options jsonb) TO level_read;
GRANT ALL ON FUNCTION sched.sched_explain(resources sched.sched_resources, require_tags text[], exclude_tags text[], prefer_tags text[], avoid_tags text[], condition text, attributes jsonb, hosts text[], exclude_hosts text[], placement_groups text[], provider text, options jsonb) TO level_submit;
GRANT ALL ON FUNCTION sched.sched_explain(resources sched.sched_resources, require_tags text[], exclude_tags text[], prefer_tags text[], avoid_tags text[], condition text, attributes jsonb, hosts text[], exclude_hosts text[], placement_groups text[], provider text, options jsonb) TO level_operate;
GRANT ALL ON FUNCTION sched.sched_explain(resources sched.sched_resources, require_tags text[], exclude_tags text[], prefer_tags text[], avoid_tags text[], condition text, attributes jsonb, hosts text[], exclude_hosts text[], placement_groups text[], provider text, options jsonb) TO level_admin;


--
-- Name: FUNCTION sched_explain_job(job text); Type: ACL; Schema: sched; Owner: postgres
--

GRANT ALL ON FUNCTION sched.sched_explain_job(job text) TO level_read;
GRANT ALL ON FUNCTION sched.sched_explain_job(job text) TO level_submit;
GRANT ALL ON FUNCTION sched.sched_explain_job(job text) TO level_operate;
GRANT ALL ON FUNCTION sched.sched_explain_job(job text) TO level_admin;


--
-- Name: FUNCTION sched_load_policies(config jsonb); Type: ACL; Schema: sched; Owner: postgres
--

GRANT ALL ON FUNCTION sched.sched_load_policies(config jsonb) TO level_admin;


--
-- Name: FUNCTION sched_load_queues(config text, partition text); Type: ACL; Schema: sched; Owner: postgres
--

GRANT ALL ON FUNCTION sched.sched_load_queues(config text, partition text) TO level_admin;


--
-- Name: FUNCTION sched_load_workload(workload jsonb, watts_as_resource boolean, class_map boolean); Type: ACL; Schema: sched; Owner: postgres
--

GRANT ALL ON FUNCTION sched.sched_load_workload(workload jsonb, watts_as_resource boolean, class_map boolean) TO level_submit;
GRANT ALL ON FUNCTION sched.sched_load_workload(workload jsonb, watts_as_resource boolean, class_map boolean) TO level_operate;
GRANT ALL ON FUNCTION sched.sched_load_workload(workload jsonb, watts_as_resource boolean, class_map boolean) TO level_admin;


--
-- Name: FUNCTION sched_move(job text, instance integer, host text, exclude_hosts text[], resources sched.sched_resources); Type: ACL; Schema: sched; Owner: postgres
--

GRANT ALL ON FUNCTION sched.sched_move(job text, instance integer, host text, exclude_hosts text[], resources sched.sched_resources) TO level_submit;
GRANT ALL ON FUNCTION sched.sched_move(job text, instance integer, host text, exclude_hosts text[], resources sched.sched_resources) TO level_operate;
GRANT ALL ON FUNCTION sched.sched_move(job text, instance integer, host text, exclude_hosts text[], resources sched.sched_resources) TO level_admin;


--
-- Name: FUNCTION sched_next_policy(criterion text, window_size integer); Type: ACL; Schema: sched; Owner: postgres
--

GRANT ALL ON FUNCTION sched.sched_next_policy(criterion text, window_size integer) TO level_read;
GRANT ALL ON FUNCTION sched.sched_next_policy(criterion text, window_size integer) TO level_submit;
GRANT ALL ON FUNCTION sched.sched_next_policy(criterion text, window_size integer) TO level_operate;
GRANT ALL ON FUNCTION sched.sched_next_policy(criterion text, window_size integer) TO level_admin;


--
-- Name: FUNCTION sched_place(resources sched.sched_resources, require_tags text[], exclude_tags text[], prefer_tags text[], avoid_tags text[], condition text, attributes jsonb, hosts text[], exclude_hosts text[], placement_groups text[], provider text, options jsonb, top integer); Type: ACL; Schema: sched; Owner: postgres
--

GRANT ALL ON FUNCTION sched.sched_place(resources sched.sched_resources, require_tags text[], exclude_tags text[], prefer_tags text[], avoid_tags text[], condition text, attributes jsonb, hosts text[], exclude_hosts text[], placement_groups text[], provider text, options jsonb, top integer) TO level_read;
GRANT ALL ON FUNCTION sched.sched_place(resources sched.sched_resources, require_tags text[], exclude_tags text[], prefer_tags text[], avoid_tags text[], condition text, attributes jsonb, hosts text[], exclude_hosts text[], placement_groups text[], provider text, options jsonb, top integer) TO level_submit;
GRANT ALL ON FUNCTION sched.sched_place(resources sched.sched_resources, require_tags text[], exclude_tags text[], prefer_tags text[], avoid_tags text[], condition text, attributes jsonb, hosts text[], exclude_hosts text[], placement_groups text[], provider text, options jsonb, top integer) TO level_operate;
GRANT ALL ON FUNCTION sched.sched_place(resources sched.sched_resources, require_tags text[], exclude_tags text[], prefer_tags text[], avoid_tags text[], condition text, attributes jsonb, hosts text[], exclude_hosts text[], placement_groups text[], provider text, options jsonb, top integer) TO level_admin;


--
-- Name: FUNCTION sched_rebuild(); Type: ACL; Schema: sched; Owner: postgres
--

GRANT ALL ON FUNCTION sched.sched_rebuild() TO level_admin;


--
-- Name: FUNCTION sched_register_predicate(name text, fits text, pre text); Type: ACL; Schema: sched; Owner: postgres
--

GRANT ALL ON FUNCTION sched.sched_register_predicate(name text, fits text, pre text) TO level_admin;


--
-- Name: FUNCTION sched_register_priority(name text, map text, weight integer, pre text, reduce text); Type: ACL; Schema: sched; Owner: postgres
--

GRANT ALL ON FUNCTION sched.sched_register_priority(name text, map text, weight integer, pre text, reduce text) TO level_admin;


--
-- Name: FUNCTION sched_register_provider(name text, predicates text[], priorities text[], weights jsonb); Type: ACL; Schema: sched; Owner: postgres
--

GRANT ALL ON FUNCTION sched.sched_register_provider(name text, predicates text[], priorities text[], weights jsonb) TO level_admin;


--
-- Name: FUNCTION sched_release(job text, instance integer); Type: ACL; Schema: sched; Owner: postgres
--

GRANT ALL ON FUNCTION sched.sched_release(job text, instance integer) TO level_submit;
GRANT ALL ON FUNCTION sched.sched_release(job text, instance integer) TO level_operate;
GRANT ALL ON FUNCTION sched.sched_release(job text, instance integer) TO level_admin;


--
-- Name: FUNCTION sched_resize(job text, resources sched.sched_resources, count integer); Type: ACL; Schema: sched; Owner: postgres
--

GRANT ALL ON FUNCTION sched.sched_resize(job text, resources sched.sched_resources, count integer) TO level_submit;
GRANT ALL ON FUNCTION sched.sched_resize(job text, resources sched.sched_resources, count integer) TO level_operate;
GRANT ALL ON FUNCTION sched.sched_resize(job text, resources sched.sched_resources, count integer) TO level_admin;


--
-- Name: FUNCTION sched_revert(job text, instance integer); Type: ACL; Schema: sched; Owner: postgres
--

GRANT ALL ON FUNCTION sched.sched_revert(job text, instance integer) TO level_submit;
GRANT ALL ON FUNCTION sched.sched_revert(job text, instance integer) TO level_operate;
GRANT ALL ON FUNCTION sched.sched_revert(job text, instance integer) TO level_admin;


--
-- Name: FUNCTION sched_route(owner text, owner_groups text[], queue text, attributes jsonb, force boolean); Type: ACL; Schema: sched; Owner: postgres
--

GRANT ALL ON FUNCTION sched.sched_route(owner text, owner_groups text[], queue text, attributes jsonb, force boolean) TO level_read;
GRANT ALL ON FUNCTION sched.sched_route(owner text, owner_groups text[], queue text, attributes jsonb, force boolean) TO level_submit;
GRANT ALL ON FUNCTION sched.sched_route(owner text, owner_groups text[], queue text, attributes jsonb, force boolean) TO level_operate;
GRANT ALL ON FUNCTION sched.sched_route(owner text, owner_groups text[], queue text, attributes jsonb, force boolean) TO level_admin;


--
-- Name: FUNCTION sched_start_worker(policy text); Type: ACL; Schema: sched; Owner: postgres
--

GRANT ALL ON FUNCTION sched.sched_start_worker(policy text) TO level_operate;
GRANT ALL ON FUNCTION sched.sched_start_worker(policy text) TO level_admin;


--
-- Name: FUNCTION sched_stop_worker(); Type: ACL; Schema: sched; Owner: postgres
--

GRANT ALL ON FUNCTION sched.sched_stop_worker() TO level_operate;
GRANT ALL ON FUNCTION sched.sched_stop_worker() TO level_admin;


--
-- Name: FUNCTION sched_sweep_queues(); Type: ACL; Schema: sched; Owner: postgres
--

GRANT ALL ON FUNCTION sched.sched_sweep_queues() TO level_admin;


--
-- Name: FUNCTION sched_unregister(kind text, name text); Type: ACL; Schema: sched; Owner: postgres
--

GRANT ALL ON FUNCTION sched.sched_unregister(kind text, name text) TO level_admin;


--
-- Name: FUNCTION sched_usage_of_host(host text, OUT allocatable sched.sched_resources, OUT used sched.sched_resources, OUT free sched.sched_resources, OUT instances integer); Type: ACL; Schema: sched; Owner: postgres
--

GRANT ALL ON FUNCTION sched.sched_usage_of_host(host text, OUT allocatable sched.sched_resources, OUT used sched.sched_resources, OUT free sched.sched_resources, OUT instances integer) TO level_read;
GRANT ALL ON FUNCTION sched.sched_usage_of_host(host text, OUT allocatable sched.sched_resources, OUT used sched.sched_resources, OUT free sched.sched_resources, OUT instances integer) TO level_submit;
GRANT ALL ON FUNCTION sched.sched_usage_of_host(host text, OUT allocatable sched.sched_resources, OUT used sched.sched_resources, OUT free sched.sched_resources, OUT instances integer) TO level_operate;
GRANT ALL ON FUNCTION sched.sched_usage_of_host(host text, OUT allocatable sched.sched_resources, OUT used sched.sched_resources, OUT free sched.sched_resources, OUT instances integer) TO level_admin;


--
-- Name: FUNCTION sched_usage_of_queues(OUT path text, OUT used sched.sched_resources, OUT pending sched.sched_resources, OUT guaranteed sched.sched_resources, OUT max sched.sched_resources, OUT share double precision, OUT jobs integer, OUT pending_jobs integer); Type: ACL; Schema: sched; Owner: postgres
--

GRANT ALL ON FUNCTION sched.sched_usage_of_queues(OUT path text, OUT used sched.sched_resources, OUT pending sched.sched_resources, OUT guaranteed sched.sched_resources, OUT max sched.sched_resources, OUT share double precision, OUT jobs integer, OUT pending_jobs integer) TO level_read;
GRANT ALL ON FUNCTION sched.sched_usage_of_queues(OUT path text, OUT used sched.sched_resources, OUT pending sched.sched_resources, OUT guaranteed sched.sched_resources, OUT max sched.sched_resources, OUT share double precision, OUT jobs integer, OUT pending_jobs integer) TO level_submit;
GRANT ALL ON FUNCTION sched.sched_usage_of_queues(OUT path text, OUT used sched.sched_resources, OUT pending sched.sched_resources, OUT guaranteed sched.sched_resources, OUT max sched.sched_resources, OUT share double precision, OUT jobs integer, OUT pending_jobs integer) TO level_operate;
GRANT ALL ON FUNCTION sched.sched_usage_of_queues(OUT path text, OUT used sched.sched_resources, OUT pending sched.sched_resources, OUT guaranteed sched.sched_resources, OUT max sched.sched_resources, OUT share double precision, OUT jobs integer, OUT pending_jobs integer) TO level_admin;


--
-- Name: TABLE sched_hosts; Type: ACL; Schema: sched; Owner: postgres
--

GRANT SELECT ON TABLE sched.sched_hosts TO level_read;
GRANT SELECT ON TABLE sched.sched_hosts TO level_submit;
GRANT SELECT ON TABLE sched.sched_hosts TO level_operate;
GRANT SELECT,INSERT,DELETE,TRUNCATE,UPDATE ON TABLE sched.sched_hosts TO level_admin;


--
-- Name: TABLE sched_host_usage; Type: ACL; Schema: sched; Owner: postgres
--

GRANT SELECT ON TABLE sched.sched_host_usage TO level_read;
GRANT SELECT ON TABLE sched.sched_host_usage TO level_submit;
GRANT SELECT ON TABLE sched.sched_host_usage TO level_operate;
GRANT SELECT ON TABLE sched.sched_host_usage TO level_admin;


--
-- Name: TABLE sched_placements; Type: ACL; Schema: sched; Owner: postgres
--

GRANT SELECT ON TABLE sched.sched_placements TO level_read;
GRANT SELECT ON TABLE sched.sched_placements TO level_submit;
GRANT SELECT ON TABLE sched.sched_placements TO level_operate;
GRANT SELECT ON TABLE sched.sched_placements TO level_admin;


--
-- Name: TABLE sched_attachments; Type: ACL; Schema: sched; Owner: postgres
--

GRANT SELECT ON TABLE sched.sched_attachments TO level_read;
GRANT SELECT ON TABLE sched.sched_attachments TO level_submit;
GRANT SELECT ON TABLE sched.sched_attachments TO level_operate;
GRANT SELECT ON TABLE sched.sched_attachments TO level_admin;


--
-- Name: TABLE sched_cycles; Type: ACL; Schema: sched; Owner: postgres
--

GRANT SELECT ON TABLE sched.sched_cycles TO level_read;
GRANT SELECT ON TABLE sched.sched_cycles TO level_submit;
GRANT SELECT ON TABLE sched.sched_cycles TO level_operate;
GRANT SELECT ON TABLE sched.sched_cycles TO level_admin;


--
-- Name: TABLE sched_devices; Type: ACL; Schema: sched; Owner: postgres
--

GRANT SELECT ON TABLE sched.sched_devices TO level_read;
GRANT SELECT ON TABLE sched.sched_devices TO level_submit;
GRANT SELECT ON TABLE sched.sched_devices TO level_operate;
GRANT SELECT,INSERT,DELETE,TRUNCATE,UPDATE ON TABLE sched.sched_devices TO level_admin;


--
-- Name: TABLE sched_device_usage; Type: ACL; Schema: sched; Owner: postgres
--

GRANT SELECT ON TABLE sched.sched_device_usage TO level_read;
GRANT SELECT ON TABLE sched.sched_device_usage TO level_submit;
GRANT SELECT ON TABLE sched.sched_device_usage TO level_operate;
GRANT SELECT ON TABLE sched.sched_device_usage TO level_admin;


--
-- Name: TABLE sched_dynamic_tags; Type: ACL; Schema: sched; Owner: postgres
--

GRANT SELECT ON TABLE sched.sched_dynamic_tags TO level_read;
GRANT SELECT ON TABLE sched.sched_dynamic_tags TO level_submit;
GRANT SELECT ON TABLE sched.sched_dynamic_tags TO level_operate;
GRANT SELECT,INSERT,DELETE,TRUNCATE,UPDATE ON TABLE sched.sched_dynamic_tags TO level_admin;


--
-- Name: TABLE sched_events; Type: ACL; Schema: sched; Owner: postgres
--

GRANT SELECT ON TABLE sched.sched_events TO level_read;
GRANT SELECT ON TABLE sched.sched_events TO level_submit;
GRANT SELECT ON TABLE sched.sched_events TO level_operate;
GRANT SELECT ON TABLE sched.sched_events TO level_admin;


--
-- Name: TABLE sched_reservations; Type: ACL; Schema: sched; Owner: postgres
--

GRANT SELECT ON TABLE sched.sched_reservations TO level_read;
GRANT SELECT ON TABLE sched.sched_reservations TO level_submit;
GRANT SELECT ON TABLE sched.sched_reservations TO level_operate;
GRANT SELECT ON TABLE sched.sched_reservations TO level_admin;


--
-- Name: TABLE sched_overview; Type: ACL; Schema: sched; Owner: postgres
--

GRANT SELECT ON TABLE sched.sched_overview TO level_read;
GRANT SELECT ON TABLE sched.sched_overview TO level_submit;
GRANT SELECT ON TABLE sched.sched_overview TO level_operate;
GRANT SELECT ON TABLE sched.sched_overview TO level_admin;


--
-- Name: TABLE sched_placement_groups; Type: ACL; Schema: sched; Owner: postgres
--

GRANT SELECT ON TABLE sched.sched_placement_groups TO level_read;
GRANT SELECT ON TABLE sched.sched_placement_groups TO level_submit;
GRANT SELECT ON TABLE sched.sched_placement_groups TO level_operate;
GRANT SELECT,INSERT,DELETE,TRUNCATE,UPDATE ON TABLE sched.sched_placement_groups TO level_admin;


--
-- Name: TABLE sched_plugins; Type: ACL; Schema: sched; Owner: postgres
--

GRANT SELECT ON TABLE sched.sched_plugins TO level_read;
GRANT SELECT ON TABLE sched.sched_plugins TO level_submit;
GRANT SELECT ON TABLE sched.sched_plugins TO level_operate;
GRANT SELECT ON TABLE sched.sched_plugins TO level_admin;


--
-- Name: TABLE sched_policies; Type: ACL; Schema: sched; Owner: postgres
--

GRANT SELECT ON TABLE sched.sched_policies TO level_read;
GRANT SELECT ON TABLE sched.sched_policies TO level_submit;
GRANT SELECT ON TABLE sched.sched_policies TO level_operate;
GRANT SELECT,INSERT,DELETE,TRUNCATE,UPDATE ON TABLE sched.sched_policies TO level_admin;


--
-- Name: TABLE sched_providers; Type: ACL; Schema: sched; Owner: postgres
--

GRANT SELECT ON TABLE sched.sched_providers TO level_read;
GRANT SELECT ON TABLE sched.sched_providers TO level_submit;
GRANT SELECT ON TABLE sched.sched_providers TO level_operate;
GRANT SELECT ON TABLE sched.sched_providers TO level_admin;


--
-- Name: TABLE sched_queue_rules; Type: ACL; Schema: sched; Owner: postgres
--

GRANT SELECT ON TABLE sched.sched_queue_rules TO level_read;
GRANT SELECT ON TABLE sched.sched_queue_rules TO level_submit;
GRANT SELECT ON TABLE sched.sched_queue_rules TO level_operate;
GRANT SELECT,INSERT,DELETE,TRUNCATE,UPDATE ON TABLE sched.sched_queue_rules TO level_admin;


--
-- Name: TABLE sched_queue_usage; Type: ACL; Schema: sched; Owner: postgres
--

GRANT SELECT ON TABLE sched.sched_queue_usage TO level_read;
GRANT SELECT ON TABLE sched.sched_queue_usage TO level_submit;
GRANT SELECT ON TABLE sched.sched_queue_usage TO level_operate;
GRANT SELECT ON TABLE sched.sched_queue_usage TO level_admin;


--
-- Name: TABLE sched_queues; Type: ACL; Schema: sched; Owner: postgres
--

GRANT SELECT ON TABLE sched.sched_queues TO level_read;
GRANT SELECT ON TABLE sched.sched_queues TO level_submit;
GRANT SELECT ON TABLE sched.sched_queues TO level_operate;
GRANT SELECT,INSERT,DELETE,TRUNCATE,UPDATE ON TABLE sched.sched_queues TO level_admin;


--
-- Name: TABLE sched_shapes; Type: ACL; Schema: sched; Owner: postgres
--

GRANT SELECT ON TABLE sched.sched_shapes TO level_read;
GRANT SELECT ON TABLE sched.sched_shapes TO level_submit;
GRANT SELECT ON TABLE sched.sched_shapes TO level_operate;
GRANT SELECT,INSERT,DELETE,TRUNCATE,UPDATE ON TABLE sched.sched_shapes TO level_admin;


--
-- Name: TABLE sched_tag_policies; Type: ACL; Schema: sched; Owner: postgres
--

GRANT SELECT ON TABLE sched.sched_tag_policies TO level_read;
GRANT SELECT ON TABLE sched.sched_tag_policies TO level_submit;
GRANT SELECT ON TABLE sched.sched_tag_policies TO level_operate;
GRANT SELECT,INSERT,DELETE,TRUNCATE,UPDATE ON TABLE sched.sched_tag_policies TO level_admin;


--
-- Name: TABLE sched_tags; Type: ACL; Schema: sched; Owner: postgres
--

GRANT SELECT ON TABLE sched.sched_tags TO level_read;
GRANT SELECT ON TABLE sched.sched_tags TO level_submit;
GRANT SELECT ON TABLE sched.sched_tags TO level_operate;
GRANT SELECT,INSERT,DELETE,TRUNCATE,UPDATE ON TABLE sched.sched_tags TO level_admin;


--
-- PostgreSQL database dump complete
--


