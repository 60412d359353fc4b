// Prints what Sequelize makes of a server. The URL is in the environment.
const { DataTypes, Op, Sequelize } = require("sequelize");

async function main() {
  const sequelize = new Sequelize(process.env.DATABASE_URL, { logging: false });
  const tables = sequelize.getQueryInterface();
  // Neither server is asked for an order.
  const show = (value) => console.log(JSON.stringify(Object.fromEntries(Object.entries(value).sort())));
  show((await tables.showAllTables()).sort());
  for (const table of ["sales", "Things"]) {
    show(await tables.describeTable(table));
    show(await tables.showIndex(table));
    show(await tables.getForeignKeyReferencesForTable(table));
  }
  const columns = { region: DataTypes.TEXT, amount: DataTypes.DECIMAL(10, 2), day: DataTypes.DATEONLY };
  const Sale = sequelize.define("Sale", columns, { tableName: "sales", timestamps: false });
  show(await Sale.findAndCountAll({ where: { region: { [Op.like]: "n%" } }, order: ["id"], limit: 2, raw: true }));
  await sequelize.close();
}

main();
