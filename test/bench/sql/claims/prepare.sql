CREATE TABLE allocations (
    id   bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    host int NOT NULL,
    cpu  int NOT NULL,
    mem  int NOT NULL,
    gpu  int NOT NULL
);

-- Clients warm their caches in a first transaction, and leave it together.
CREATE SEQUENCE arrivals;
CREATE FUNCTION wait_for_all(clients int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM nextval('arrivals');
    WHILE (SELECT last_value FROM arrivals) < clients LOOP
        PERFORM pg_sleep(0.005);
    END LOOP;
END $$;
