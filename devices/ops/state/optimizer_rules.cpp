// The arithmetic of each optimizer.
#include "devices/ops/state/optimizer_rules.hpp"

namespace troupe {
namespace {

// Each rule takes its op's inputs in their order, and changes the variables among them.

void gradient_descent(Symbolic& x, Symbolic rate, Symbolic gradient) {
  x = x - (gradient * rate);
}

void proximal_descent(Symbolic& x, Symbolic rate, Symbolic l1, Symbolic l2, Symbolic gradient) {
  x = (x - (gradient * rate)).soft_threshold(rate * l1) / (l2 * rate).one_plus();
}

void momentum(Symbolic& x, Symbolic& velocity, Symbolic rate, Symbolic gradient, Symbolic decay) {
  velocity = (velocity * decay) + gradient;
  x = x - ((x.flag("use_nesterov") ? gradient + (velocity * decay) : velocity) * rate);
}

void keras_momentum(Symbolic& x, Symbolic& velocity, Symbolic rate, Symbolic gradient,
                    Symbolic decay) {
  const Symbolic step = gradient * rate;
  velocity = (velocity * decay) - step;
  x = x + (x.flag("use_nesterov") ? (velocity * decay) - step : velocity);
}

void adagrad(Symbolic& x, Symbolic& squares, Symbolic rate, Symbolic gradient) {
  if (x.flag("update_slots")) squares = squares + gradient.square();
  x = x - (gradient * rate * squares.rsqrt());
}

void adagrad_v2(Symbolic& x, Symbolic& squares, Symbolic rate, Symbolic epsilon,
                Symbolic gradient) {
  if (x.flag("update_slots")) squares = squares + gradient.square();
  x = x - (gradient * rate / (squares.sqrt() + epsilon));
}

void proximal_adagrad(Symbolic& x, Symbolic& squares, Symbolic rate, Symbolic l1, Symbolic l2,
                      Symbolic gradient) {
  squares = squares + gradient.square();
  proximal_descent(x, rate * squares.rsqrt(), l1, l2, gradient);
}

void dual_averaging(Symbolic& x, Symbolic& sum, Symbolic& squares, Symbolic gradient, Symbolic rate,
                    Symbolic l1, Symbolic l2, Symbolic step) {
  step.value = x.op->emit("Cast", {step.value}, {{"DstT", x.op->attributes().get<DType>("T")}});
  sum = sum + gradient;
  squares = squares + gradient.square();
  x = -rate * sum.soft_threshold(l1 * step) / ((l2 * step * rate) + squares.sqrt());
}

void adadelta(Symbolic& x, Symbolic& squares, Symbolic& steps, Symbolic rate, Symbolic decay,
              Symbolic epsilon, Symbolic gradient) {
  squares = squares.averaged(gradient.square(), decay);
  const Symbolic step = (steps + epsilon).sqrt() * (squares + epsilon).rsqrt() * gradient;
  x = x - (step * rate);
  steps = steps.averaged(step.square(), decay);
}

void rms_prop(Symbolic& x, Symbolic& squares, Symbolic& velocity, Symbolic rate, Symbolic decay,
              Symbolic momentum_decay, Symbolic epsilon, Symbolic gradient) {
  squares = squares.averaged(gradient.square(), decay);
  velocity = (velocity * momentum_decay) + (gradient * rate / (squares + epsilon).sqrt());
  x = x - velocity;
}

void centered_rms_prop(Symbolic& x, Symbolic& mean, Symbolic& squares, Symbolic& velocity,
                       Symbolic rate, Symbolic decay, Symbolic momentum_decay, Symbolic epsilon,
                       Symbolic gradient) {
  squares = squares.averaged(gradient.square(), decay);
  mean = mean.averaged(gradient, decay);
  velocity =
      (velocity * momentum_decay) + (gradient * rate / (squares - mean.square() + epsilon).sqrt());
  x = x - velocity;
}

Symbolic bias_corrected(Symbolic rate, Symbolic power1, Symbolic power2) {
  return rate * power2.one_minus().sqrt() / power1.one_minus();
}

void adam(Symbolic& x, Symbolic& mean, Symbolic& squares, Symbolic power1, Symbolic power2,
          Symbolic rate, Symbolic decay1, Symbolic decay2, Symbolic epsilon, Symbolic gradient) {
  mean = mean.averaged(gradient, decay1);
  squares = squares.averaged(gradient.square(), decay2);
  const Symbolic direction = x.flag("use_nesterov") ? mean.averaged(gradient, decay1) : mean;
  x = x - (direction * bias_corrected(rate, power1, power2) / (squares.sqrt() + epsilon));
}

void amsgrad(Symbolic& x, Symbolic& mean, Symbolic& squares, Symbolic& running_max, Symbolic power1,
             Symbolic power2, Symbolic rate, Symbolic decay1, Symbolic decay2, Symbolic epsilon,
             Symbolic gradient) {
  mean = mean.averaged(gradient, decay1);
  squares = squares.averaged(gradient.square(), decay2);
  running_max = running_max.max(squares);
  x = x - (mean * bias_corrected(rate, power1, power2) / (running_max.sqrt() + epsilon));
}

void adamax(Symbolic& x, Symbolic& mean, Symbolic& running_max, Symbolic power1, Symbolic rate,
            Symbolic decay1, Symbolic decay2, Symbolic epsilon, Symbolic gradient) {
  mean = mean.averaged(gradient, decay1);
  running_max = (running_max * decay2).max(gradient.abs());
  x = x - (rate / power1.one_minus() * (mean / (running_max + epsilon)));
}

void add_sign(Symbolic& x, Symbolic& mean, Symbolic rate, Symbolic base, Symbolic weight,
              Symbolic decay, Symbolic gradient) {
  mean = mean.averaged(gradient, decay);
  x = x - (rate * (base + (weight * gradient.sign() * mean.sign())) * gradient);
}

void power_sign(Symbolic& x, Symbolic& mean, Symbolic rate, Symbolic log_base, Symbolic weight,
                Symbolic decay, Symbolic gradient) {
  mean = mean.averaged(gradient, decay);
  x = x - (rate * (log_base * weight * gradient.sign() * mean.sign()).apply("Exp") * gradient);
}

/// FTRL (follow the regularised leader). `linear_gradient` is what is added to the linear term.
void ftrl_update(Symbolic& x, Symbolic& squares, Symbolic& linear, Symbolic gradient,
                 Symbolic linear_gradient, Symbolic rate, Symbolic l1, Symbolic l2,
                 Symbolic power) {
  const Symbolic before = squares.apply("Pow", -power);
  squares = squares + gradient.square();
  Symbolic after = squares.apply("Pow", -power);
  if (x.flag("multiply_linear_by_lr")) {
    linear = linear + ((linear_gradient * rate) - ((after - before) * x));
    l1 = l1 * rate;
    l2 = l2 * rate;
  } else {
    linear = linear + (linear_gradient - ((after - before) / rate * x));
    after = after / rate;
  }
  const Symbolic moved = ((l1 * linear.sign()) - linear) / (after + (l2 + l2));
  x.value = x.op->emit("SelectV2", {linear.abs().apply("Greater", l1).value, moved.value,
                                    l1.apply("ZerosLike").value});
}

void ftrl(Symbolic& x, Symbolic& squares, Symbolic& linear, Symbolic gradient, Symbolic rate,
          Symbolic l1, Symbolic l2, Symbolic power) {
  ftrl_update(x, squares, linear, gradient, gradient, rate, l1, l2, power);
}

void ftrl_v2(Symbolic& x, Symbolic& squares, Symbolic& linear, Symbolic gradient, Symbolic rate,
             Symbolic l1, Symbolic l2, Symbolic shrinkage, Symbolic power) {
  const Symbolic linear_gradient = gradient + ((shrinkage + shrinkage) * x);
  ftrl_update(x, squares, linear, gradient, linear_gradient, rate, l1, l2, power);
}

template <auto Rule>
void call_with_terms(Terms& terms) {
  [&]<class... Parameters>(void (*)(Parameters...)) {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      Rule(terms.at(I)...);
    }(std::index_sequence_for<Parameters...>());
  }(Rule);
}

constexpr Forms both = Forms::dense_and_sparse;
constexpr std::array update_rules{
    Optimizer{"AdaMax", "var m v beta1_power lr beta1 beta2 epsilon grad", "vvvsssssg",
              call_with_terms<adamax>, Forms::dense},
    Optimizer{"Adadelta", "var accum accum_update lr rho epsilon grad", "vvvsssg",
              call_with_terms<adadelta>, both},
    Optimizer{"Adagrad", "var accum lr grad", "vvsg", call_with_terms<adagrad>, both,
              "update_slots = true"},
    Optimizer{"AdagradDA",
              "var gradient_accumulator gradient_squared_accumulator grad lr l1 l2 global_step",
              "vvvgsssi", call_with_terms<dual_averaging>, both},
    Optimizer{"AdagradV2", "var accum lr epsilon grad", "vvssg", call_with_terms<adagrad_v2>, both,
              "update_slots = true"},
    Optimizer{"Adam", "var m v beta1_power beta2_power lr beta1 beta2 epsilon grad", "vvvssssssg",
              call_with_terms<adam>, Forms::dense, "use_nesterov = false"},
    Optimizer{"AdamWithAmsgrad", "var m v vhat beta1_power beta2_power lr beta1 beta2 epsilon grad",
              "vvvvssssssg", call_with_terms<amsgrad>, Forms::dense},
    Optimizer{"AddSign", "var m lr alpha sign_decay beta grad", "vvssssg",
              call_with_terms<add_sign>, Forms::dense},
    Optimizer{"CenteredRMSProp", "var mg ms mom lr rho momentum epsilon grad", "vvvvssssg",
              call_with_terms<centered_rms_prop>, both},
    Optimizer{"Ftrl", "var accum linear grad lr l1 l2 lr_power", "vvvg>++-", call_with_terms<ftrl>,
              both, "multiply_linear_by_lr = false"},
    Optimizer{"FtrlV2", "var accum linear grad lr l1 l2 l2_shrinkage lr_power", "vvvg>+++-",
              call_with_terms<ftrl_v2>, both, "multiply_linear_by_lr = false"},
    Optimizer{"GradientDescent", "var alpha delta", "vsg", call_with_terms<gradient_descent>,
              Forms::dense},
    Optimizer{"KerasMomentum", "var accum lr grad momentum", "vvsgs",
              call_with_terms<keras_momentum>, both, "use_nesterov = false"},
    Optimizer{"Momentum", "var accum lr grad momentum", "vvsgs", call_with_terms<momentum>, both,
              "use_nesterov = false"},
    Optimizer{"PowerSign", "var m lr logbase sign_decay beta grad", "vvssssg",
              call_with_terms<power_sign>, Forms::dense},
    Optimizer{"ProximalAdagrad", "var accum lr l1 l2 grad", "vv>++g",
              call_with_terms<proximal_adagrad>, both},
    Optimizer{"ProximalGradientDescent", "var alpha l1 l2 delta", "vsssg",
              call_with_terms<proximal_descent>, both},
    Optimizer{"RMSProp", "var ms mom lr rho momentum epsilon grad", "vvvssssg",
              call_with_terms<rms_prop>, both},
};

}  // namespace

std::span<const Optimizer> optimizers() {
  return update_rules;
}

}  // namespace troupe
