\echo Use "CREATE EXTENSION schedpg" to load this file. \quit

