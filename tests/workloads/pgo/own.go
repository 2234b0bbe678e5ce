// Makes the program write Go's own profile.
package main

import (
	"os"
	"runtime/pprof"
)

func init() {
	file, _ := os.Create("own.pprof")
	pprof.StartCPUProfile(file)
	finish = pprof.StopCPUProfile
}
