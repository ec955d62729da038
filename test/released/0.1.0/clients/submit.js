// Claims room for a job with node-postgres, and prints its hosts. The PG* variables name the database.
//
//     node submit.js JOB RESOURCES [COUNT]
const { setTimeout: sleep } = require('node:timers/promises');
const { Client } = require('pg');

const ATTEMPTS = 20;
const RETRY = new Set(['40001', '40P01']); // serialization failure, deadlock
const REFUSALS = { SP001: 'no room now', SP002: 'fits nowhere', SP003: 'over quota', SP004: 'rejected' };

async function submit(client, job, resources, count) {
  for (let attempt = 1; ; attempt++) {
    await client.query('BEGIN');
    try {
      // Write your own rows here too: they commit or roll back with the claim.
      const { rows } = await client.query('SELECT host FROM sched_submit($1, $2, count => $3)', [job, resources, count]);
      await client.query('COMMIT');
      return rows.map((row) => row.host);
    } catch (error) {
      await client.query('ROLLBACK');
      if (!RETRY.has(error.code) || attempt === ATTEMPTS) throw error;
      console.error(`retrying after ${error.code}`);
      await sleep(Math.random() * Math.min(5 * 2 ** attempt, 1000));
    }
  }
}

async function main(job, resources, count = 1) {
  const client = new Client();
  await client.connect();
  try {
    console.log((await submit(client, job, resources, count)).join(' '));
  } catch (error) {
    if (!(error.code in REFUSALS)) throw error;
    console.error(`${REFUSALS[error.code]}: ${error.detail}`);
    process.exitCode = 1;
  } finally {
    await client.end();
  }
}

if (process.argv.length < 4) {
  console.error('usage: node submit.js JOB RESOURCES [COUNT]');
  process.exit(2);
}
main(...process.argv.slice(2));
