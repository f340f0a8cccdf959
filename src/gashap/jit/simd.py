"""Vectors of floats as Numba values, which LLVM compiles to the SIMD instructions of the CPU.

Numba's own vectoriser does not keep a convolution's sums in registers. An `offset` is a flat index into
a C-contiguous array of any shape, and is not bounds-checked. A scalar that is passed for a vector is
broadcast to all lanes. No lane depends on another, so a vector's width never changes a result.
"""

from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils, codegen
from numba.extending import intrinsic, models, register_model

MIN_VECTOR_WIDTH = 8
# AVX-512 has 32 registers of 16 floats. Without it, sums wider than MIN_VECTOR_WIDTH would spill.
HAS_AVX512 = "+avx512f" in (
    codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
)


class SimdVector(types.Type):
    """The Numba type of a vector with `width` lanes of `element_type`."""

    def __init__(self, element_type: types.Float, width: int) -> None:
        self.element_type, self.width = element_type, width
        self.llvm_type = ir.VectorType(
            ir.FloatType() if element_type.bitwidth == 32 else ir.DoubleType(), width
        )
        super().__init__(f"SimdVector({element_type}, {width})")


@register_model(SimdVector)
class SimdVectorModel(models.PrimitiveModel):
    """The data model that represents a `SimdVector` as an LLVM vector."""

    def __init__(self, manager: Any, vector_type: SimdVector) -> None:
        super().__init__(manager, vector_type, vector_type.llvm_type)


def _emit_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Emit the address of an element, for `arguments` that start with an array and an offset."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]], inbounds=True)


def _cast_arguments(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """Convert `arguments` to the return type, by broadcasting scalars and widening float32 vectors."""
    vector_type, vectors = signature.return_type, []
    for value_type, value in zip(signature.args, arguments, strict=True):
        if not isinstance(value_type, SimdVector):
            scalar = context.cast(builder, value, value_type, vector_type.element_type)
            value = builder.insert_element(vector_type.llvm_type(ir.Undefined), scalar, ir.IntType(32)(0))
            value = builder.shuffle_vector(
                value, value, ir.VectorType(ir.IntType(32), vector_type.width)(None)
            )
        elif value_type != vector_type:
            value = builder.fpext(value, vector_type.llvm_type)
        vectors.append(value)
    return vectors


@intrinsic(prefer_literal=True)
def make_zero_vector(_: Any, width: Any) -> Any:
    """Return float32 zeros of a constant `width`, which LLVM handles well only as a power of two."""
    vector_type = SimdVector(types.float32, width.literal_value)
    return vector_type(width), lambda *_: vector_type.llvm_type(None)


@intrinsic
def get_width(_: Any, values: Any) -> Any:
    """Return the lane count of the vector `values`, as a constant."""
    return types.intp(values), lambda context, *_: context.get_constant(types.intp, values.width)


@intrinsic(prefer_literal=True)
def allocate_registers(_: Any, count: Any, prototype: Any) -> Any:
    """Allocate a stack array of the type of `prototype`, which stays in registers if its loops unroll.

    `count` is a constant, or a tuple of that length.
    """
    value_type = types.unliteral(prototype)
    length = len(count) if isinstance(count, types.BaseTuple) else count.literal_value

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        storage = cgutils.alloca_once(builder, ir.ArrayType(context.get_value_type(value_type), length))
        return builder.bitcast(storage, context.get_value_type(signature.return_type))

    return types.CPointer(value_type)(count, value_type), generate_code


@intrinsic
def load_element(_: Any, array: Any, offset: Any) -> Any:
    """Load the scalar at `offset`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_emit_address(context, builder, signature, arguments))

    return array.dtype(array, types.intp), generate_code


@intrinsic
def load_vector(_: Any, array: Any, offset: Any, prototype: Any) -> Any:
    """Load a vector with the width of `prototype` and the dtype of `array`, starting at `offset`."""
    vector_type = SimdVector(array.dtype, prototype.width)

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _emit_address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, vector_type.llvm_type.as_pointer()), align=4)

    return vector_type(array, types.intp, prototype), generate_code


@intrinsic
def store_vector(_: Any, array: Any, offset: Any, values: Any) -> Any:
    """Store the vector `values`, starting at `offset`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _emit_address(context, builder, signature, arguments)
        builder.store(arguments[2], builder.bitcast(address, values.llvm_type.as_pointer()), align=4)

    return types.void(array, types.intp, SimdVector(array.dtype, values.width)), generate_code


@intrinsic
def prefetch_line(_: Any, array: Any, offset: Any) -> Any:
    """Prefetch the cache line at `offset`, which may lie past the end of `array`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        address = builder.bitcast(builder.gep(array.data, [arguments[1]]), cgutils.voidptr_t)
        function_type = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        prefetch_hints = map(cgutils.int32_t, (0, 2, 1))  # read access, L2 locality, data cache
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [address, *prefetch_hints])

    return types.void(array, types.intp), generate_code


@intrinsic
def multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """Compute `left * right + addend` in the type of the vector `addend`, fused if the CPU supports it."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name = f"llvm.fmuladd.v{addend.width}f{addend.element_type.bitwidth}"
        function_type = ir.FunctionType(addend.llvm_type, [addend.llvm_type] * 3)
        function = cgutils.get_or_insert_function(builder.module, function_type, name)
        return builder.call(function, _cast_arguments(context, builder, signature, arguments))

    return addend(left, right, addend), generate_code


@intrinsic
def select_if_greater(_: Any, left: Any, right: Any, if_true: Any, if_false: Any) -> Any:
    """Compute `if_true if left > right else if_false` in each lane. `left` must be a vector."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = _cast_arguments(context, builder, signature, arguments)
        return builder.select(builder.fcmp_ordered(">", *vectors[:2]), *vectors[2:])

    return left(left, right, if_true, if_false), generate_code


@intrinsic
def has_nonzero(_: Any, values: Any) -> Any:
    """Return whether any lane of `values` is nonzero or NaN."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flags = builder.fcmp_unordered("!=", arguments[0], values.llvm_type(None))
        mask_type = ir.IntType(values.width)
        return builder.icmp_unsigned("!=", builder.bitcast(flags, mask_type), mask_type(0))

    return types.boolean(values), generate_code
