// Leaks through C while its goroutine's stack grows and moves.
package main

// #include "probed.h"
// #include <string.h>
// static void *keep_copy(void) { return memset(malloc(3000), 1, 3000); }
import "C"

import "time"

func descend(depth int) int {
	if depth == 0 {
		C.keep_copy()
		return 0
	}
	return 1 + descend(depth-1)
}

func main() {
	C.wait_for_probes()
	time.Sleep(300 * time.Millisecond)
	for round := 0; round < 100; round++ {
		done := make(chan int)
		go func() { done <- descend(1000) }()
		<-done
		time.Sleep(10 * time.Millisecond)
	}
	time.Sleep(500 * time.Millisecond)
}
