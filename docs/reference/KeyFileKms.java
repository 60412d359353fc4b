import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.parquet.crypto.KeyAccessDeniedException;
import org.apache.parquet.crypto.keytools.KeyToolkit;
import org.apache.parquet.crypto.keytools.KmsClient;

/** Lets Spark use the master keys in a duckseal key file, which the Hadoop setting duckseal.keys names. */
public class KeyFileKms implements KmsClient {
  private static final Pattern KEY =
      Pattern.compile("(?m)^\\s*[\"']?([\\w.@-]+)[\"']?\\s*=\\s*[\"'](hex|base64):([^\"']+)");
  private final Map<String, byte[]> keys = new HashMap<>();

  @Override
  public void initialize(Configuration settings, String instance, String url, String token) {
    try {
      for (Matcher key = KEY.matcher(Files.readString(Path.of(settings.get("duckseal.keys")))); key.find(); ) {
        boolean isHex = key.group(2).equals("hex");
        keys.put(key.group(1), isHex ? HexFormat.of().parseHex(key.group(3)) : Base64.getDecoder().decode(key.group(3)));
      }
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  private byte[] master(String id) {
    if (!keys.containsKey(id)) throw new KeyAccessDeniedException("The key file has no key " + id);
    return keys.get(id);
  }

  @Override
  public String wrapKey(byte[] key, String id) {
    return KeyToolkit.encryptKeyLocally(key, master(id), id.getBytes(StandardCharsets.UTF_8));
  }

  @Override
  public byte[] unwrapKey(String wrapped, String id) {
    return KeyToolkit.decryptKeyLocally(wrapped, master(id), id.getBytes(StandardCharsets.UTF_8));
  }
}
