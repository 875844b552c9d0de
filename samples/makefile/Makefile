# A C program and a kernel, built without CMake. Run `make`, or `make TILEC=/path/to/tilec`.
TILEC ?= tilec
CFLAGS ?= -O2
CXXFLAGS ?= -O2 -march=native

demo: main.o build/saxpy.json
	$(CXX) -std=c++17 $(CXXFLAGS) -pthread -ffp-contract=off -fno-tree-vectorize -o $@ main.o \
	  build/saxpy_cpu.cpp build/tilec_runtime/*.cpp build/tilec_runtime/cpu/*.cpp

main.o: main.c build/saxpy.json
	$(CC) $(CFLAGS) -Ibuild -c main.c

# tilec writes the manifest last, so it stands for the whole folder.
build/saxpy.json: saxpy.py
	$(TILEC) saxpy.py -o build --target cpu --strict --depfile build/saxpy.d

-include build/saxpy.d

.PHONY: clean
clean:
	rm -rf build demo main.o
