-- size() hosts with GPUs run work of 100 shapes.
\set hosts :size
\set shapes 100
\ir common/gpu_claims.sql
