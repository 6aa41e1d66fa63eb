"""Work items, waits and steps from the labels of each framework."""

import harness
from timelines import AUTOGRAD, in_turn, operator, span


class Labels(harness.Case):
    def ask(self, command, events, *options):
        return self.report(command, self.write("rank0.json", {"traceEvents": events}), *options)

    def items(self, events, *options):
        """Each as in "0:F3", with its step first."""
        rows = self.ask("items", events, *options)["items"]
        return " ".join(f"{row['step']}:{row['kind']}{row['microbatch']}".replace("None", "")
                        for row in rows)

    def times(self, events, *options):
        rows = self.ask("items", events, *options)["items"]
        return [tuple(row[key] // 1000 for key in ("start_ns", "end_ns", "busy_ns"))
                for row in rows]

    def test_order_numbers_what_labels_do_not(self):
        for forward, backward in (("forward-compute", "backward-compute"), ("F", "B"),
                                  ("ForwardPass", "BackwardPass")):
            events = in_turn(forward, forward, backward, backward)
            self.assertEqual(self.items(events), "0:F0 0:F1 0:B0 0:B1")
            self.assertIn("order", str(self.ask("items", events)["notes"]))

    def test_numbers_that_are_no_microbatches(self):
        step = ("forward_4", "forward_5", "backward_6", "backward_7")
        self.assertEqual(self.items(in_turn(*step, *step)),
                         "0:F0 0:F1 0:B0 0:B1 1:F0 1:F1 1:B0 1:B1")
        self.assertEqual(self.items(in_turn("Forward 0", "Forward 1", "1F1B 2", "Cooldown 3")),
                         "0:F 0:F 0:FB 0:B")

    def test_order_gives_no_numbers_where_counts_disagree(self):
        for names in (("backward-compute", "forward-compute"),
                      ("forward-compute", "forward-compute", "backward-compute")):
            report = self.ask("items", in_turn(*names))
            self.assertEqual({row["microbatch"] for row in report["items"]}, {None})
            self.assertIn("no microbatch numbers", str(report["notes"]))

    def test_order_counts_each_chunk_apart(self):
        names = [f"Stage {chunk} {phase}" for phase, chunks in
                 (("Forward", "0011"), ("Backward", "1100")) for chunk in chunks]
        self.assertEqual(self.items(in_turn(*names)), "0:F0 0:F1 0:F0 0:F1 0:B0 0:B1 0:B0 0:B1")

    def test_repeated_labels_are_chunks_only_if_every_forward_is_answered(self):
        rows = self.ask("items", in_turn("F0", "F0", "B0", "W0", "B0", "W0"))["items"]
        self.assertEqual([(row["step"], row["stage"]) for row in rows],
                         [(0, 0), (0, 1), (0, 1), (0, 1), (0, 0), (0, 0)])
        self.assertEqual(self.items(in_turn("Forward 0", "Forward 0", "Backward 0")),
                         "0:F0 1:F0 1:B0")

    def test_parts_are_work_outside_overlapped_pairs_only(self):
        events = in_turn("attn(F)", "1F1B", "attn(B)")
        events += [span("mlp(F)", 210, 240), span("mlp(B)", 250, 290, tid=2),
                   span("## forward ##", 0, 500)]
        self.assertEqual(self.items(events), "0:F 0:FB 0:I")

    def test_zero_bubble_parts_are_one_item_and_b_is_the_input_half(self):
        events = in_turn("F0.0.0", "F0.0.1", "R0.0.0", "B0.0.0", "W0.0.0", "F0.0.0")
        self.assertEqual(self.items(events), "0:F0 0:I0 0:W0 1:F0")

    def test_letters_and_phases_alone_are_no_pipeline(self):
        self.assertEqual(self.items(in_turn("A", "B", "C", "F")), "")
        for names in (("A", "B", "C", "F"), ("## forward ##", "## backward ##")):
            self.assertEqual(self.ask("stats", in_turn(*names))["summary"]["busy_from"], "spans")

    def test_a_plain_trace_is_busy_in_all_but_markers_and_communication(self):
        events = [span("ProfilerStep#1", 0, 100), span("ProfilerStep#2", 100, 200),
                  span("load", 10, 20), span("gloo:all_reduce", 20, 60, tid=2),
                  span("solve", 60, 150, tid=3), span("save", 170, 180)]
        for step, busy_us in ((1, 50), (2, 60)):
            self.assertEqual(self.ask("stats", events, "--step", step)["ranks"][0]["busy_ns"],
                             1000 * busy_us)

    def test_nested_and_wrapping_labels_are_no_second_items(self):
        events = [span("## forward ##", 0, 900), span("forward-compute", 10, 100),
                  span("Forward 5", 20, 90), span("DistributedDataParallel.forward", 30, 80),
                  span("Backward 5", 200, 400), span("Backward 5", 210, 390, tid=2)]
        self.assertEqual(self.items(events), "0:F5 0:B5")

    def test_python_frames_give_no_phase(self):
        events = [span(name, 10 * index, 10 * index + 5, "python_function")
                  for index, name in enumerate(("Forward 0", "Backward 0"))]
        self.assertEqual(self.items(events), "")

    def test_steps_come_from_markers_then_arguments_then_repeats(self):
        labels = in_turn("Forward 0", "Backward 0", "Forward 0", "Backward 0")
        self.assertEqual(self.items(labels), "0:F0 0:B0 1:F0 1:B0")
        for label, step in zip(labels, (8, 8, 9, 9)):
            label["args"]["step"] = step
        self.assertEqual(self.items(labels), "8:F0 8:B0 9:F0 9:B0")
        markers = [span("ProfilerStep#3", 0, 390), span("ProfilerStep#4", 395, 800)]
        self.assertEqual(self.items(labels + markers), "3:F0 3:B0 4:F0 4:B0")
        self.assertEqual(self.items(labels + markers + [span("epoch", 0, 800, tid=2)],
                                    "--rule", "step=^epoch$"), "0:F0 0:B0 0:F0 0:B0")

    def test_the_optimizer_ends_a_step_of_unnumbered_items(self):
        step = ("forward-compute", "backward-compute", "optimizer")
        self.assertEqual(self.items(in_turn(*step, *step)), "0:F0 0:B0 1:F0 1:B0")

    def test_waits_are_cut_from_the_last_own_operator_to_the_receive(self):
        events = [span("PP:(1F3;2B1)OVERLAP_F_B", 0, 1000),
                  operator("c10d::recv_", 5, 20), operator("aten::empty", 6, 7),
                  span("gloo:recv", 10, 200), operator("aten::mm", 210, 400),
                  span("gloo:recv", 30, 600), operator(AUTOGRAD, 610, 990),
                  span("gloo:recv", 40, 700), span("gloo:send", 405, 995)]
        self.assertEqual(self.times(events), [(200, 1000, 600)])

    def test_a_label_that_blocks_on_its_input_and_output_is_the_work_between(self):
        events = [span("Forward 0", 0, 3000), operator("aten::empty", 2, 4),
                  operator("c10d::recv_", 5, 12), span("gloo:recv", 10, 1000),
                  operator("aten::mm", 1000, 1990), operator("c10d::send", 1992, 2002),
                  span("gloo:send", 2000, 2995)]
        self.assertEqual(self.times(events), [(1000, 2000, 1000)])
        events += [operator("aten::mm", 2996, 3500)]
        events[0]["dur"] = 3500
        self.assertEqual(self.times(events), [(1000, 3500, 1505)])

    def test_a_receive_on_its_own_lane_of_a_bare_timeline_is_no_wait(self):
        events = [span("forward-compute", 0, 100), span("forward-recv", 20, 60, tid=2)]
        self.assertEqual(self.times(events), [(0, 100, 100)])
        events[1]["tid"] = events[0]["tid"]
        self.assertEqual(self.times(events), [(60, 100, 40)])

    def test_users_rules_win_and_give_numbers(self):
        events = in_turn("go_s2_m7", "Forward 1", "back_s2_m7") + [span("stall", 420, 450)]
        rules = ("--rule", r"forward=^go_s(?<stage>\d+)_m(?<mb>\d+)", "--rule", "other=^Forward",
                 "--rule", r"backward=^back_s(?<stage>\d+)_m(?<mb>\d+)", "--rule", "wait=stall")
        self.assertEqual(self.items(events, *rules), "0:F7 0:B7")
        self.assertEqual(self.times(events, *rules), [(0, 100, 100), (400, 500, 70)])

    def test_a_rule_that_costs_too_much_is_reported(self):
        report = self.ask("stats", in_turn("a" * 60 + "!b"), "--rule", "forward=^(a|aa)+b")
        self.assertEqual([problem["kind"] for problem in report["problems"]], ["over_limit"])

    def test_tagged_operators_are_one_item_with_its_gaps_as_waits(self):
        events = [span(["call: torch.ops.aten.mm.default", tag, "3"], start, end, "compute")
                  for tag, start, end in (("fw", 0, 0), ("fw", 0, 10), ("fw", 15, 25),
                                          ("fw", 25, 25), ("bw", 25, 45))]
        self.assertEqual(self.times(events), [(0, 25, 20), (25, 45, 20)])

    def test_a_profile_without_gpu_activity_says_what_its_times_are(self):
        events = in_turn("Forward 0", "nccl:send 0->1", "nccl:recv 0<-1", "Backward 0")
        self.assertIn("no GPU activity", str(self.ask("stats", events)["notes"]))


if __name__ == "__main__":
    harness.main()
