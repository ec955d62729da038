CREATE SEQUENCE releases;
CREATE SEQUENCE feed_numbers;
