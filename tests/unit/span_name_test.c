#include "support/unit.h"

#include "base/memory.h"
#include "base/text.h"
#include "model/span_name.h"

#include <locale.h>
#include <string.h>

static const struct {
    const char *name;
    size_t columns;
    const char *fitted;
} cuts[] = {
    {"torch/autograd/graph.py(966): run", 40, "torch/autograd/graph.py(966): run"},
    {"torch/autograd/graph.py(966): run", 20, "graph.py(966): run"},
    {"torch/autograd/graph.py(966): run", 9, "run"},
    {"autograd::engine::evaluate_function: AddmmBackward0", 20, "AddmmBackward0"},
    {"autograd::engine::evaluate_function: AddmmBackward0", 8, "Addmm..0"},
    {"<built-in method run_backward of torch._C._EngineBase object at 0x7f>", 20, "run_backward"},
    {"<built-in function sleep>", 8, "sleep"},
    {"aten::addmm", 6, "addmm"},
    {"gloo:all_reduce", 12, "all_reduce"},
    {"DistributedDataParallel.forward", 10, "forward"},
    {"enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", 12, "DataLoader"},
    {"Optimizer.step#AdamW.step", 12, "Optimizer"},
    {"ProfilerStep#12", 9, "Profi..12"},
    {"elementwise_kernel<MulFunctor>", 12, "MulFunctor"},
    {"ncclDevKernel_AllReduce_Sum", 15, "AllReduce_Sum"},
    {"thread 30784 (python)", 13, "thread 30784"},
};

TEST(the_part_that_tells_stays)
{
    for (size_t i = 0; i < COUNT_OF(cuts); i++) {
        struct buffer out = {0};
        span_name_add_fitted(&out, cuts[i].name, cuts[i].columns, true);
        assert_string_equal(buffer_text(&out), cuts[i].fitted);
        buffer_free(&out);
    }
}

TEST(any_name_fits_any_width)
{
    static const char *const parts[] = {"/", "): ",     ": ",         "::",   "#",     "(",
                                        ")", "<",       ">",          ".",    " ",     "ab",
                                        "7", "Kernel_", "<built-in ", "\033", "\u6f22"};
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        struct buffer name = {0};
        struct buffer out = {0};
        for (int i = 0; i < round % 9; i++) {
            buffer_add_text(&name, parts[unit_random_below(&seed, COUNT_OF(parts))]);
        }
        const size_t columns = (size_t)unit_random_below(&seed, 12);
        const size_t used = span_name_add_fitted(&out, buffer_text(&name), columns, false);
        assert_in_range(used, 0, columns);
        assert_int_equal(used, text_width(buffer_text(&out), false));
        assert_null(strchr(buffer_text(&out), '\033'));
        buffer_free(&name);
        buffer_free(&out);
    }
}

TEST(libraries_are_told_from_the_users_code)
{
    static const char *const theirs[] = {"torch/nn/modules/module.py(1782): _call_impl",
                                         "contextlib.py(141): __exit__",
                                         "<built-in function sleep>", "nn.Module: Linear_0",
                                         "step (/usr/lib/python3.11/site-packages/x/y.py:3)"};
    static const char *const own[] = {"train.py(28): run", "torch_model.py(1): forward",
                                      "jsonl/reader.py(9): read", "random.shuffle", ""};
    for (size_t i = 0; i < COUNT_OF(own); i++) {
        assert_true(span_name_is_library_frame(theirs[i]));
        assert_false(span_name_is_library_frame(own[i]));
    }
}

int main(void)
{
    setlocale(LC_CTYPE, "C.UTF-8");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_part_that_tells_stays),
        cmocka_unit_test(any_name_fits_any_width),
        cmocka_unit_test(libraries_are_told_from_the_users_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
