\echo Use "ALTER EXTENSION schedpg UPDATE" to load this file. \quit
