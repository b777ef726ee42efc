// Prints as many lines as its argument says. With few, nearly all of the work is the VM's start.
public class Greet {
  public static void main(String[] args) {
    for (int i = 0; i < Integer.parseInt(args[0]); i++)
      System.out.println("hello".repeat(i % 5).length());
  }
}
