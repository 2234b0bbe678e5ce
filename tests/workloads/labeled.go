// The least that has a pprof label. It starts at a line on its input.
package main

import (
	"context"
	"fmt"
	"runtime/pprof"
	"time"
)

var sink int

//go:noinline
func in_cart(context.Context) {
	for start := time.Now(); time.Since(start) < 2*time.Second; {
		for round := 0; round < 100000; round++ {
			sink += round
		}
	}
}

func main() {
	fmt.Println("up")
	fmt.Scanln()
	pprof.Do(context.Background(), pprof.Labels("route", "/cart"), in_cart)
	fmt.Println("done")
	fmt.Scanln()
}
