#include "model/span_name.h"

#include "base/memory.h"
#include "support/unit.h"

TEST(names_shorten_to_function_and_functor)
{
    static const char *const cases[][2] = {
        {"void at::native::vectorized_elementwise_kernel<4, at::native::AUnaryFunctor<float, "
         "at::native::binary_internal::MulFunctor<float> >, Array<char*, 2> >(int, float)",
         "vectorized_elementwise_kernel<MulFunctor>"},
        {"void at::native::(anonymous namespace)::CatArrayBatchedCopy<float, 2>(float*)",
         "CatArrayBatchedCopy"},
        {"void cutlass::Kernel<cutlass_80_sgemm>(cutlass_80_sgemm::Params)",
         "Kernel<cutlass_80_sgemm>"},
        {"ncclDevKernel_SendRecv(ncclDevKernelArgsStorage<4096ul>)", "ncclDevKernel_SendRecv"},
        {"void at::native::fill_kernel", "fill_kernel"},
        {"_ZN2ns5scaleIfEEvPT_", "scale"},
        {"_ZN2ns5scaleI?", "scale"},
        {"_ZN99short", "_ZN99short"},
        {"void unclosed<<<", "unclosed"},
        {"Memcpy HtoD (Pinned -> Device)", "Memcpy HtoD (Pinned -> Device)"},
        {"aten::mul.out-dtype_Float", "aten::mul.out-dtype_Float"},
        {"", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer out = {0};
        span_name_add_short(&out, cases[i][0]);
        assert_string_equal(buffer_text(&out), cases[i][1]);
        buffer_free(&out);
    }
}

TEST(whole_names_are_demangled_where_the_build_can)
{
    struct buffer out = {0};
    span_name_add_whole(&out, "_ZN2ns5scaleEPf");
    span_name_add_whole(&out, "_Z?");
#ifdef HAVE_LIBIBERTY
    assert_string_equal(buffer_text(&out), "ns::scale(float*)_Z?");
#else
    assert_string_equal(buffer_text(&out), "_ZN2ns5scaleEPf_Z?");
#endif
    buffer_free(&out);
}

TEST(a_name_that_doubles_with_each_argument_stays_mangled)
{
    struct buffer name = {0};
    buffer_add_text(&name, "_Z1f1pIiiE");
    for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit != '\0'; digit++) {
        buffer_format(&name, "S_IS%c_S%c_E", *digit, *digit);
    }
    struct buffer out = {0};
    span_name_add_whole(&out, buffer_text(&name));
    assert_string_equal(buffer_text(&out), buffer_text(&name));
    buffer_free(&out);
    buffer_free(&name);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_shorten_to_function_and_functor),
        cmocka_unit_test(whole_names_are_demangled_where_the_build_can),
        cmocka_unit_test(a_name_that_doubles_with_each_argument_stays_mangled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
