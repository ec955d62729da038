\set request random(1, :requests)
SELECT attempt(r.resources, :fits) FROM requests r WHERE r.id = :request;
