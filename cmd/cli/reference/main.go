// Reference writes the manual of the commands to the file that its argument names.
package main

import (
	"log"
	"os"

	"offshoot.dev/offshoot/cmd/cli"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: reference FILE")
	}
	if err := os.WriteFile(os.Args[1], []byte(cli.Reference()), 0o644); err != nil {
		log.Fatal(err)
	}
}
