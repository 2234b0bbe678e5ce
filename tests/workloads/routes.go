// A server with two routes of known cost, and a client for it. It writes Go's own profile to own.pb.gz.
package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime/pprof"
	"strings"
	"syscall"
	"time"
)

var sink uint64

func spin(rounds int) {
	sum := uint64(1)
	for ; rounds > 0; rounds-- {
		sum = sum*6364136223846793005 + 1
	}
	sink = sum
}

//go:noinline
func search() { spin(21_000_000) }

// The runtime does a part of this on a stack of its own.
//
//go:noinline
func cart() {
	spin(6_000_000)
	for call := 0; call < 20_000; call++ {
		sink += uint64(time.Now().UnixNano())
	}
}

func labelled(work func(), more ...string) http.HandlerFunc {
	return func(_ http.ResponseWriter, request *http.Request) {
		labels := pprof.Labels(append([]string{"route", request.URL.Path, "user", "secret"}, more...)...)
		pprof.Do(request.Context(), labels, func(context.Context) { work() })
	}
}

func cpuSeconds() float64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

func main() {
	// So many that a map needs several buckets.
	many := []string{"query", strings.Repeat("x", 5000)}
	for key := 0; key < 15; key++ {
		many = append(many, fmt.Sprint("key", key), "value")
	}
	http.Handle("/search", labelled(search, many...))
	http.Handle("/cart", labelled(cart, "trace_id", strings.Repeat("a0", 16), "span_id", strings.Repeat("a1", 8)))
	server := httptest.NewServer(http.DefaultServeMux)
	fmt.Println("up")
	fmt.Scanln()

	var seconds float64
	fmt.Sscan(os.Args[1], &seconds)
	file, _ := os.Create("own.pb.gz")
	pprof.StartCPUProfile(file)
	for cpuSeconds() < seconds {
		for _, route := range []string{"/search", "/cart"} {
			response, _ := http.Get(server.URL + route)
			io.Copy(io.Discard, response.Body)
		}
	}
	pprof.StopCPUProfile()
	fmt.Println("done")
	fmt.Scanln()
}
