// Leaves its goroutine's stack in each way: to grow it, to wait, for the runtime, and into C and back.
package main

/*
void call_back(void);
*/
import "C"

import (
	"runtime"
	"time"
)

var sink int

//export inGo
func inGo() {
	for round := 0; round < 500000; round++ {
		sink += round
	}
}

//go:noinline
func throughC() { C.call_back() }

//go:noinline
func grow(depth int) int {
	var locals [300]int
	if depth > 0 {
		locals[depth] = grow(depth - 1)
	}
	return locals[sink&255]
}

//go:noinline
func traceBack() {
	for round := 0; round < 500; round++ {
		runtime.Callers(0, make([]uintptr, 16))
	}
}

func main() {
	done := make(chan int)
	for started := time.Now(); time.Since(started) < 1200*time.Millisecond; {
		throughC()
		traceBack()
		for round := 0; round < 5; round++ {
			go func() { done <- grow(100) }()
			<-done
		}
		for round := 0; round < 2000; round++ {
			runtime.Gosched()
		}
	}
}
