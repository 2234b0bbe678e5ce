// Has three hot calls that the compiler leaves alone unless a profile points them out.
package main

import "syscall"

type Step interface{ Apply(n int) int }

// The methods of values are called through wrappers.
type Common struct{ factor, term int }
type Rare struct{ factor, term int }

func (s Common) Apply(n int) int {
	for i := 0; i < 40; i++ {
		n = n*s.factor + s.term ^ n>>7
	}
	return n
}

func (s Rare) Apply(n int) int { return n*s.factor - s.term }

type Fill interface{ Pages(memory []byte) }

// Faults works almost only in the kernel, and in all for longer than Spins.
type Faults struct{}
type Spins struct{ sum int }

func (*Faults) Pages(memory []byte) {
	for at := 0; at < len(memory); at += 4096 {
		memory[at] = 1
	}
}

func (s *Spins) Pages(memory []byte) {
	for at := 0; at < len(memory); at += 32 {
		s.sum = s.sum*31 + at
	}
}

// It is too long to be inlined without a profile.
func scramble[T int | uint](n T) T {
	for i := 0; i < 4; i++ {
		n = (n^n>>3)*3 + (n^n>>5)*5 + (n^n>>7)*7 + (n^n>>9)*9
		n = (n^n>>4)*3 + (n^n>>6)*5 + (n^n>>8)*7 + (n^n>>10)*9
		n = (n^n>>11)*3 + (n^n>>12)*5 + (n^n>>13)*7 + (n^n>>14)*9
		n = (n^n>>15)*3 + (n^n>>16)*5 + (n^n>>17)*7 + (n^n>>18)*9
	}
	return n
}

// It is inlined, so its call of the method lies in an inlined frame.
func apply(step Step, n int) int { return step.Apply(n) }

var steps = [16]Step{}
var fills = []Fill{&Faults{}, &Spins{}}
var result int
var finish = func() {}

//go:noinline
func round() {
	for i := 0; i < 40_000; i++ {
		result = apply(steps[i%len(steps)], result)
		result = scramble(result + i)
	}
	memory, _ := syscall.Mmap(-1, 0, 4<<20, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	syscall.Madvise(memory, syscall.MADV_NOHUGEPAGE)
	for _, fill := range fills {
		fill.Pages(memory)
	}
	syscall.Munmap(memory)
}

func main() {
	for i := range steps {
		steps[i] = Common{3, i}
	}
	steps[0] = Rare{5, 1}
	for i := 0; i < 400; i++ {
		round()
	}
	finish()
}
