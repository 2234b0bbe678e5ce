// Formats a Go file for each line of input, as gofmt does.
package main

import (
	"bufio"
	"go/format"
	"log"
	"os"
)

func main() {
	source, err := os.ReadFile(os.Args[1])
	for lines := bufio.NewScanner(os.Stdin); err == nil && lines.Scan(); {
		_, err = format.Source(source)
	}
	if err != nil {
		log.Fatal(err)
	}
}
