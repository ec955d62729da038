-- Runs in the trace's directory.
\copy trace_nodes (name, cpu, mem, gpu, model) FROM 'openb_node_list_all_node.csv' CSV HEADER
\copy trace_pods (name, cpu, mem, gpu, gpu_milli, gpu_spec, qos, phase, created, deleted, scheduled) FROM 'openb_pod_list_default.csv' CSV HEADER
