#include "textflag.h"

// func hypervisorName(name *[12]byte)
TEXT ·hypervisorName(SB), NOSPLIT, $0-8
	MOVL $0x40000000, AX
	CPUID
	MOVQ name+0(FP), DI
	MOVL BX, 0(DI)
	MOVL CX, 4(DI)
	MOVL DX, 8(DI)
	RET
