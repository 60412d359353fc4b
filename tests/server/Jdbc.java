import java.nio.file.*;
import java.sql.*;
import java.util.*;

/** Prints what the JDBC driver makes of the server. Arguments: the URL, then files of SQL. */
public class Jdbc {
  static void print(String title, ResultSet rows, String... columns) throws SQLException {
    System.out.println("--" + title);
    while (rows.next()) {
      List<String> cells = new ArrayList<>();
      for (String column : columns) cells.add(rows.getString(column));
      for (int i = 1; columns.length == 0 && i <= rows.getMetaData().getColumnCount(); i++) cells.add(rows.getString(i));
      System.out.println(String.join("|", cells).replace("null", "NULL"));
    }
  }

  public static void main(String[] arguments) throws Exception {
    try (Connection connection = DriverManager.getConnection(arguments[0])) {
      DatabaseMetaData about = connection.getMetaData();
      print("tables", about.getTables(null, "public", "%n%", new String[] {"TABLE"}), "TABLE_NAME", "TABLE_TYPE");
      print("columns", about.getColumns(null, null, "part", "p\\_%e"), "COLUMN_NAME", "TYPE_NAME", "DECIMAL_DIGITS");
      print("schemas", about.getSchemas(), "TABLE_SCHEM");
      for (int i = 1; i < arguments.length; i++) {
        print(Path.of(arguments[i]).getFileName().toString(), connection.createStatement().executeQuery(Files.readString(Path.of(arguments[i]))));
      }

      // From its fifth use, the driver names a statement and asks for binary values.
      PreparedStatement prepared = connection.prepareStatement("SELECT n_name, ? + 0.25, ?::DATE FROM nation WHERE n_nationkey = ?");
      for (int use = 0; use < 8; use++) {
        prepared.setBigDecimal(1, new java.math.BigDecimal("-10.50"));
        prepared.setObject(2, java.time.LocalDate.of(1999, 12, 31));
        prepared.setInt(3, 7);
        print("prepared", prepared.executeQuery());
      }

      connection.setAutoCommit(false);
      Statement streamed = connection.createStatement();
      streamed.setFetchSize(100);
      long sum = 0;
      for (ResultSet rows = streamed.executeQuery("FROM range(5000)"); rows.next(); sum += rows.getLong(1)) {
        if (rows.getLong(1) == 250) connection.createStatement().executeQuery("SELECT 1").close();
      }
      connection.commit();
      System.out.println("--streamed\n" + sum);
    }
  }
}
