// Prints what node-postgres makes of a server. The URL is in the environment.
const { Pool } = require("pg");
const Cursor = require("pg-cursor");

async function main() {
  const pool = new Pool({ connectionString: process.env.DATABASE_URL });
  const show = async (text, values) => console.log(JSON.stringify((await pool.query(text, values)).rows));
  await show("SELECT table_name, column_name, data_type FROM information_schema.columns WHERE table_schema = $1 ORDER BY 1, 2", ["public"]);
  await show('SELECT * FROM "Things" ORDER BY id');
  await show("SELECT * FROM sales WHERE id = ANY($1) AND amount <> $2 AND seen < $3 ORDER BY id", [[1, 501], 5.005, new Date(2e12)]);
  await show('SELECT count(*) FROM "Things" WHERE "order" = $1', [Buffer.from("ab")]);
  await show("SELECT INTERVAL '1 month 2 days 3 hours' AS span");

  const client = await pool.connect();
  const cursor = client.query(new Cursor("SELECT id FROM sales"));
  let sum = 0;
  for (let rows; (rows = await cursor.read(999)).length > 0; ) rows.forEach((row) => (sum += row.id));
  console.log(sum);
  client.release();
  await pool.end();
}

main();
