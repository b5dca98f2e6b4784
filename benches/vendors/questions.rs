//! What can be asked about the kernels.

use std::collections::HashMap;

use backray::gpu::{Fault, ShaderText, adapters};
use backray::kernels::Context;
use backray::params::{Kernel, Params, Table};
use backray::tune::Workload;
use backray::wgpu::AdapterInfo;
use backray::{Result, plan_small_cases};
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::statistics::Compiler;

/// A slice's side.
const SIZE: usize = 2048;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Question {
    /// Each kernel's row, its portable row, and its search space.
    Table,
    /// Each kernel with the parameters that devices of these names get.
    Rows(Vec<String>),
    /// The shaders of a kernel with each of these parameters.
    Compile(String, Vec<Params>),
    /// Their seconds, on a real card.
    Time(String, Vec<Params>),
    /// The shaders that have no parameters.
    Steps,
}

pub struct Judge {
    context: Context,
    compiler: Compiler,
    known: HashMap<String, Value>,
}

impl Judge {
    pub fn new() -> Result<Self> {
        let adapter = adapters()?.into_iter().next().expect("no adapter was found");
        let context = Context::open(&adapter)?.with_table(Table::built_in(adapter.info()));
        let compiler = Compiler::new(&adapter, context.device());
        Ok(Self { context, compiler, known: HashMap::new() })
    }

    pub fn answer(&mut self, question: Question) -> Result<Value> {
        // wgpu then compiles empty shaders, which halves the time.
        let planner = self.context.clone().with_fault(Fault::Miscompile("", ""));
        match question {
            Question::Table => self.table(),
            Question::Rows(names) => self.rows(names),
            Question::Compile(kernel, candidates) => {
                let kernel: Kernel = kernel.parse()?;
                let plan = |&params: &Params| Workload::shaders(&planner, kernel, params, SIZE);
                Ok(self.compile(candidates.par_iter().map(plan).collect()))
            }
            Question::Time(kernel, candidates) => self.time(kernel.parse()?, &candidates),
            Question::Steps => {
                Ok(self.compile(vec![plan_small_cases(&planner).map(|()| planner.sources())]))
            }
        }
    }

    fn table(&self) -> Result<Value> {
        let (info, limits) = (self.context.device().adapter_info(), self.context.device().limits());
        let describe = |kernel: Kernel| {
            let description = json!({
                "choice": self.context.choice(kernel)?,
                "portable": Table::global_defaults(&info).choose(kernel, &limits, false)?.params,
                "space": self.context.search_space(kernel),
            });
            Ok((kernel.to_string(), description))
        };
        let kernels = Kernel::all().into_iter().map(describe).collect::<Result<Vec<_>>>()?;
        Ok(json!({"name": info.name, "driver": info.driver_info, "kernels": kernels}))
    }

    fn rows(&self, names: Vec<String>) -> Result<Value> {
        let (info, limits) = (self.context.device().adapter_info(), self.context.device().limits());
        let mut rows = Vec::new();
        for name in names {
            let table = Table::built_in(&AdapterInfo { name, device: 0, ..info.clone() });
            for kernel in Kernel::all() {
                rows.push((kernel.to_string(), table.choose(kernel, &limits, false)?.params));
            }
        }
        Ok(json!(rows))
    }

    /// For each plan, its shaders' statistics or its error.
    fn compile(&mut self, plans: Vec<Result<Vec<ShaderText>>>) -> Value {
        let shaders = plans.iter().flatten().flatten();
        let new = shaders.filter(|shader| !self.known.contains_key(&shader.text));
        let new: HashMap<_, _> = new.map(|shader| (&shader.text, shader)).collect();
        let compile = |(text, shader): (&String, _)| (text.clone(), self.compiler.compile(shader));
        self.known.par_extend(new.into_par_iter().map(compile));
        let report = |plan: &Result<Vec<ShaderText>>| match plan {
            Ok(shaders) => shaders.iter().map(|shader| self.known[&shader.text].clone()).collect(),
            Err(error) => json!([{"error": error.to_string()}]),
        };
        plans.iter().map(report).collect()
    }

    fn time(&self, kernel: Kernel, candidates: &[Params]) -> Result<Value> {
        let (workloads, mut times) = (Workload::timed(&self.context, kernel, SIZE)?, Vec::new());
        // More at a time would fill the card with their scratch.
        for some in candidates.chunks(32) {
            let plan = |&params: &Params| -> Option<Vec<_>> {
                workloads.iter().map(|workload| workload.trial(params).ok()).collect()
            };
            let planned: Vec<_> = some.par_iter().map(plan).collect();
            planned.iter().flatten().take(1).try_for_each(|trials| trials[0].warm(0.3))?;
            for trials in planned {
                let seconds = trials.map(|trials| {
                    trials.iter().map(|trial| trial.time(3, 0.003)).sum::<Result<f64>>()
                });
                times.push(seconds.transpose()?);
            }
        }
        Ok(json!(times))
    }
}
