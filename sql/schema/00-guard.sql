\echo Use "CREATE EXTENSION schedpg" to load this file. \quit

-- This runs as a superuser, in a schema where another role may have put an overload that matches better than
-- PostgreSQL's own. So every call names pg_catalog, and every operator gets operands of exactly its types.

