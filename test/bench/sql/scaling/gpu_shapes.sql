-- 500 hosts with GPUs run work of size() shapes.
\set hosts 500
\set shapes :size
\ir common/gpu_claims.sql
