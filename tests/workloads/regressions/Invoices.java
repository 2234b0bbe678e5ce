import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;

/** JSON with Jackson. `mapper` makes a mapper for each reply, and `checks` parses for each rule. */
public class Invoices {
    public record Line(String article, int count, double price) {}

    public record Invoice(long number, String customer, List<Line> lines) {}

    public record Reply(long number, Line first, double sum) {}

    static final ObjectMapper MAPPER = new ObjectMapper();
    static final String[] RULES = {"number", "customer", "lines", "number", "lines"};
    static String variant;
    static long written;

    static byte[] receive(long number) throws IOException {
        List<Line> lines = new ArrayList<>();
        for (int i = 0; i < 80; i++) lines.add(new Line("article " + i, i, number % 100 + i * 0.25));
        return MAPPER.writeValueAsBytes(new Invoice(number, "customer " + number, lines));
    }

    static void validate(byte[] body) throws IOException {
        JsonNode tree = null;
        for (String rule : RULES) {
            if (tree == null || variant.equals("checks")) tree = MAPPER.readTree(body);
            if (!tree.has(rule)) throw new IOException("no " + rule);
        }
    }

    static Invoice decode(byte[] body) throws IOException {
        return MAPPER.readValue(body, Invoice.class);
    }

    static void reply(Invoice invoice) throws IOException {
        double sum = invoice.lines().stream().mapToDouble(line -> line.count() * line.price()).sum();
        ObjectMapper mapper = variant.equals("mapper") ? new ObjectMapper() : MAPPER;
        written += mapper.writeValueAsBytes(new Reply(invoice.number(), invoice.lines().get(0), sum)).length;
    }

    static void handle(long number) throws IOException {
        byte[] body = receive(number);
        validate(body);
        reply(decode(body));
    }

    public static void main(String[] arguments) throws IOException {
        variant = arguments[0];
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (long number = 0; input.readLine() != null; ) {
            for (int i = 0; i < 40; i++) handle(number++);
        }
    }
}
