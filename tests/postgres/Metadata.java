import java.math.BigDecimal;
import java.sql.*;
import java.util.*;

/** Prints what the JDBC driver learns of a server's catalog, and answers that depend on the JVM's time zone. */
public class Metadata {
  static void print(ResultSet rows) throws SQLException {
    ResultSetMetaData columns = rows.getMetaData();
    while (rows.next()) {
      List<String> cells = new ArrayList<>();
      for (int i = 1; i <= columns.getColumnCount(); i++) cells.add(columns.getColumnLabel(i) + "=" + rows.getString(i));
      System.out.println(cells);
    }
  }

  public static void main(String[] arguments) throws Exception {
    try (Connection connection = DriverManager.getConnection(arguments[0], "ana", System.getenv("PGPASSWORD"))) {
      DatabaseMetaData about = connection.getMetaData();
      print(about.getSchemas());
      print(about.getTables(null, "public", "%", null));
      print(about.getColumns(null, "public", "%", "%"));
      print(about.getPrimaryKeys(null, "public", "sales"));
      print(about.getImportedKeys(null, "public", "sales"));
      print(about.getIndexInfo(null, "public", "sales", false, true));
      print(about.getBestRowIdentifier(null, "public", "sales", 0, true));
      print(about.getFunctions(null, "public", "%"));
      print(about.getProcedures(null, "public", "%"));
      System.out.println(about.getTypeInfo().next() + " " + about.getCatalogs().next() + " " + about.getMaxTableNameLength());
      System.out.println(about.getTablePrivileges(null, "public", "sales").next() + " " + about.getSQLKeywords().isEmpty());

      print(connection.createStatement().executeQuery("SELECT seen::date, count(*) FROM sales GROUP BY 1 ORDER BY 1 LIMIT 2"));
      PreparedStatement query = connection.prepareStatement(
          "SELECT * FROM sales WHERE day >= ? AND sold > ? AND seen > ? AND amount > ? AND id = ANY(?) ORDER BY id");
      for (int use = 0; use < 7; use++) {
        query.setDate(1, java.sql.Date.valueOf("2024-01-02"));
        query.setTimestamp(2, Timestamp.valueOf("2024-01-21 20:00:00"));
        query.setTimestamp(3, Timestamp.valueOf("2024-01-02 00:00:00"));
        query.setBigDecimal(4, new BigDecimal("4.995E+0"));
        query.setArray(5, connection.createArrayOf("int4", new Integer[] {499, 500, 501, 502}));
        print(query.executeQuery());
      }
      connection.setAutoCommit(false);
      connection.setTransactionIsolation(Connection.TRANSACTION_SERIALIZABLE);
      connection.rollback(connection.setSavepoint());
      System.out.println(connection.getTransactionIsolation() + " " + connection.getSchema() + " " + connection.isValid(5));
    }
  }
}
