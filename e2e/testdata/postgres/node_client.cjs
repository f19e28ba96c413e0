const assert = require('node:assert');
const { Readable } = require('node:stream');
const { pipeline } = require('node:stream/promises');
const { Pool } = require('pg');
const copy = require('pg-copy-streams');
const Cursor = require('pg-cursor');

(async () => {
  const pool = new Pool({ connectionString: process.env.DATABASE_URL });
  const sums = [1, 2, 3].map((n) => pool.query({ name: 'add', text: 'SELECT $1::int + 1 AS n', values: [n] }));
  assert.deepEqual((await Promise.all(sums)).map(({ rows }) => rows[0].n), [2, 3, 4]);

  const db = await pool.connect();
  await db.query('BEGIN');
  await db.query('INSERT INTO notes VALUES ($1, $2)', ['node', 1]);
  await pipeline(Readable.from(['node\t2\n', 'node\t3\nnode\t4\n']), db.query(copy.from('COPY notes (client, n) FROM STDIN')));
  await db.query('COMMIT');
  await assert.rejects(db.query('SELECT * FROM missing WHERE n = $1', [1]), { code: '42P01' });

  const cursor = db.query(new Cursor("SELECT n FROM notes WHERE client = 'node' ORDER BY n"));
  const rows = [...(await cursor.read(3)), ...(await cursor.read(3))];
  await cursor.close();
  console.log('read', ...rows.map(({ n }) => n));
  db.release();
  await pool.end();
})();
